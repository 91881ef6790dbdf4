"""The agents whose runs the first version of the readers may have counted."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.create_table(
        "recounts",
        sa.Column("agent_id", sa.Integer, autoincrement=False),
        sa.Column("last_run_at", sa.BigInteger, nullable=False),
        sa.Column("stage", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("agent_id", name="pk_recounts"),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name="fk_recounts_agent_id"),
    )
    op.execute(
        "INSERT INTO recounts (agent_id, last_run_at, stage) "
        "SELECT agent_id, MAX(started_at), 'new' FROM experiments WHERE traced GROUP BY agent_id"
    )
