"""Daily tallies of each agent's tools, and the reports of early looks."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"


def upgrade() -> None:
    op.create_table(
        "daily_audits",
        sa.Column("agent_id", sa.Integer, autoincrement=False),
        sa.Column("turn", sa.Integer, nullable=False),
        sa.Column("tallied_until", sa.BigInteger, nullable=False),
        sa.Column("changed_from", sa.BigInteger),
        sa.Column("body", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("agent_id", name="pk_daily_audits"),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name="fk_daily_audits_agent_id"),
    )
    op.create_table(
        "day_tallies",
        sa.Column("agent_id", sa.Integer),
        sa.Column("day", sa.BigInteger),
        sa.Column("body", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("agent_id", "day", name="pk_day_tallies"),
    )
    op.create_table(
        "early_reports",
        sa.Column("id", sa.Text),
        sa.Column("agent_id", sa.Integer, nullable=False),
        sa.Column("window_end", sa.BigInteger, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("id", name="pk_early_reports"),
        sa.ForeignKeyConstraint(["agent_id"], ["agents.id"], name="fk_early_reports_agent_id"),
    )
