"""Large traces, and the spans that wait to be assembled into them."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "large_traces",
        sa.Column("key", sa.Text),
        sa.Column("agent_name", sa.Text, nullable=False),
        sa.Column("at", sa.BigInteger, nullable=False),
        sa.Column("room", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("key", name="pk_large_traces"),
        sa.ForeignKeyConstraint(
            ["key"], ["traces.key"], name="fk_large_traces_key", ondelete="CASCADE"
        ),
    )
    op.create_table(
        "waiting_spans",
        sa.Column("key", sa.Text),
        sa.Column("digest", sa.Text),
        sa.Column("position", sa.Integer, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("key", "digest", name="pk_waiting_spans"),
        sa.ForeignKeyConstraint(
            ["key"], ["traces.key"], name="fk_waiting_spans_key", ondelete="CASCADE"
        ),
    )
