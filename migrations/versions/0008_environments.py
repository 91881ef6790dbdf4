"""Each agent's environments, and the one that a run came from."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.create_table(
        "environments",
        sa.Column("id", sa.Integer),
        sa.Column("agent_id", sa.Integer, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("judged", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_environments"),
        sa.UniqueConstraint("agent_id", "name", name="uq_environments_agent_id_name"),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name="fk_environments_agent_id"),
    )
    op.add_column("experiments", sa.Column("environment_id", sa.Integer))
