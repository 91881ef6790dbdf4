"""The tables. Migrations build them, and a test holds the two to each other.

Only what is searched for has a column. The rest of a value is JSON text, which, unlike Postgres's
text and JSONB, can hold every character that a log can.
"""

import sqlalchemy as sa

from monitor.store.db.columns import BigId, Time

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)

agents = sa.Table(
    "agents",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, nullable=False, unique=True),
)

prompt_versions = sa.Table(
    "prompt_versions",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("agent_id", sa.ForeignKey("agents.id"), nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("body", sa.Text),  # null for a version that is only known from its runs
    sa.UniqueConstraint("agent_id", "name"),
)

activations = sa.Table(
    "activations",
    metadata,
    sa.Column("version_id", sa.ForeignKey("prompt_versions.id"), primary_key=True),
    sa.Column("at", Time, primary_key=True),
)

environments = sa.Table(
    "environments",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("agent_id", sa.ForeignKey("agents.id"), nullable=False),
    sa.Column("name", sa.Text, nullable=False),  # as JSON
    sa.Column("judged", sa.Boolean, nullable=False),
    sa.UniqueConstraint("agent_id", "name"),
)

# No foreign keys on the bulk tables: on Postgres each costs a trigger a row, and agents and
# versions are never deleted.
experiments = sa.Table(
    "experiments",
    metadata,
    sa.Column("id", BigId, primary_key=True),
    sa.Column("agent_id", sa.Integer, nullable=False),
    sa.Column("key", sa.Text, nullable=False),
    sa.Column("version_id", sa.Integer, nullable=False),
    sa.Column("traced", sa.Boolean, nullable=False),
    sa.Column("started_at", Time, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("environment_id", sa.Integer),
    sa.UniqueConstraint("agent_id", "key"),
    sa.Index(None, "version_id", "traced", "started_at"),
)

events = sa.Table(
    "events",
    metadata,
    sa.Column("id", BigId, primary_key=True),
    sa.Column("agent_id", sa.Integer, nullable=False),
    sa.Column("origin", sa.Text, nullable=False),  # the key of its run, or of its own record
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("stream", sa.BigInteger, nullable=False),
    sa.Column("ts", Time, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.UniqueConstraint("agent_id", "origin", "position"),
    sa.Index(None, "agent_id", "stream", "ts"),
)

toolsets = sa.Table(
    "toolsets",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

# Only streams that wait for an audit, or whose state is worth keeping, have a row.
streams = sa.Table(
    "streams",
    metadata,
    sa.Column("agent_id", sa.Integer, primary_key=True),
    sa.Column("kind", sa.Text, primary_key=True),
    sa.Column("stream", sa.BigInteger, primary_key=True),
    sa.Column("changed_from", Time),  # the earliest event that no audit has seen
    sa.Column("state_at", Time),  # the last event that `state` takes in
    sa.Column("state", sa.Text),
)

sightings = sa.Table(
    "sightings",
    metadata,
    sa.Column("id", BigId, primary_key=True),
    sa.Column("agent_id", sa.Integer, nullable=False),
    sa.Column("stream", sa.BigInteger, nullable=False),
    sa.Column("finding_id", sa.Text, nullable=False),
    sa.Column("at", Time, nullable=False),
    sa.Column("saved", sa.Integer, nullable=False),
    sa.Column("alerts", sa.Integer, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.Index(None, "agent_id", "stream"),
    sa.Index(None, "finding_id", "at", "saved", "alerts"),
)

# How many searches an engine answered in a stream on a day: what irrelevant ones are a share of.
search_counts = sa.Table(
    "search_counts",
    metadata,
    sa.Column("id", BigId, primary_key=True),
    sa.Column("agent_id", sa.Integer, nullable=False),
    sa.Column("stream", sa.BigInteger, nullable=False),
    sa.Column("finding_id", sa.Text, nullable=False),
    sa.Column("day", Time, nullable=False),
    sa.Column("searches", sa.Integer, nullable=False),
    sa.Index(None, "agent_id", "stream"),
    sa.Index(None, "finding_id", "day"),
)

findings = sa.Table(
    "findings",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("agent_id", sa.ForeignKey("agents.id"), nullable=False),
    sa.Column("stale", sa.Boolean, nullable=False),  # its sightings changed since it was summed up
    # The rest is null while the sightings do not amount to a finding.
    sa.Column("status", sa.Text),
    sa.Column("last_seen", Time),
    sa.Column("body", sa.Text),
    sa.Index(None, "agent_id", "stale"),
    sa.Index(None, "status", "last_seen"),
)

coverage = sa.Table(
    "coverage",
    metadata,
    sa.Column("as_of", Time, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

rejected = sa.Table(
    "rejected",
    metadata,
    sa.Column("id", BigId, primary_key=True),
    sa.Column("key", sa.Text, nullable=False, unique=True),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("at", Time),  # its file's time, or else that of the first prune to see it
)

baselines = sa.Table(
    "baselines",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("version_id", sa.ForeignKey("prompt_versions.id"), nullable=False, index=True),
    sa.Column("acceptance", sa.Text),  # null for a version's first baseline
    # The rest is null until the baseline is frozen.
    sa.Column("first_run", sa.Text),
    sa.Column("starts_at", Time),
    sa.Column("ends_at", Time),
    sa.Column("run_count", sa.Integer),
    sa.Column("runs", sa.Text),
)

reports = sa.Table(
    "reports",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("agent_id", sa.ForeignKey("agents.id"), nullable=False),
    sa.Column("window_end", Time, nullable=False, index=True),
    sa.Column("configured", sa.Boolean, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("brief", sa.Text, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
    sa.UniqueConstraint("agent_id", "window_end", "configured"),
    sa.Index(None, "status", "window_end"),
)

job_runs = sa.Table(
    "job_runs",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("job", sa.Text, nullable=False),
    sa.Column("as_of", Time, nullable=False),
    sa.Column("started_at", Time, nullable=False),
    sa.Column("finished_at", Time),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("outcome", sa.Text),
    sa.Index(None, "job", "id"),
)

incidents = sa.Table(
    "incidents",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("agent_id", sa.ForeignKey("agents.id"), index=True),  # null for a job
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("opened_at", Time, nullable=False),
    sa.Column("is_news", sa.Boolean, nullable=False, index=True),  # its status is not yet told
    sa.Column("alerts", sa.Text, nullable=False),  # the message that told each recipient
    sa.Column("body", sa.Text, nullable=False),
    sa.Index(None, "status", "opened_at"),
)

messages = sa.Table(
    "messages",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("occasion", sa.Text, index=True),  # for what must be sent only once
    sa.Column("body", sa.Text, nullable=False),
)

outbox = sa.Table(
    "outbox",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True),
    sa.Column("message_id", sa.ForeignKey("messages.id"), nullable=False),
    sa.Column("status", sa.Text, nullable=False, index=True),  # waiting, sent or withdrawn
    sa.Column("body", sa.Text, nullable=False),
)

slots = sa.Table(
    "slots",
    metadata,
    sa.Column("job", sa.Text, primary_key=True),
    sa.Column("slot", Time, primary_key=True),
    sa.Column("as_of", Time, nullable=False),
)

# Agents with runs that came after the schedule had judged their time.
late_agents = sa.Table(
    "late_agents",
    metadata,
    sa.Column("agent_id", sa.ForeignKey("agents.id"), primary_key=True, autoincrement=False),
    sa.Column("arrivals", sa.Integer, nullable=False),
)

traces = sa.Table(
    "traces",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("at", Time, nullable=False, index=True),
    sa.Column("body", sa.Text, nullable=False),
)

# Enough of a large trace to take in more of its spans without reading it.
large_traces = sa.Table(
    "large_traces",
    metadata,
    sa.Column("key", sa.ForeignKey("traces.key", ondelete="CASCADE"), primary_key=True),
    sa.Column("agent_name", sa.Text, nullable=False),
    sa.Column("at", Time, nullable=False),
    sa.Column("room", sa.Integer, nullable=False),
)

waiting_spans = sa.Table(
    "waiting_spans",
    metadata,
    sa.Column("key", sa.ForeignKey("traces.key", ondelete="CASCADE"), primary_key=True),
    sa.Column("digest", sa.Text, primary_key=True),  # of the body: a repeat is not stored
    sa.Column("position", sa.Integer, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
)

source_marks = sa.Table(
    "source_marks",
    metadata,
    sa.Column("key", sa.Text, primary_key=True),  # of the file's path and how it is read
    sa.Column("body", sa.Text, nullable=False),
)

# One row, once the store has been pruned.
horizons = sa.Table(
    "horizons",
    metadata,
    sa.Column("cut", Time, primary_key=True, autoincrement=False),
    sa.Column("newest_window_end", Time, nullable=False),
)

# Enough to know a run again, and to tell when each version ran.
pruned_runs = sa.Table(
    "pruned_runs",
    metadata,
    sa.Column("digest", sa.BigInteger, primary_key=True),  # of its key
    sa.Column("version_id", sa.Integer, primary_key=True),
    sa.Column("traced", sa.Boolean, nullable=False),
    sa.Column("started_at", Time, nullable=False),
    sa.Index(None, "version_id", "traced", "started_at"),
    sqlite_with_rowid=False,
)

settled_audits = sa.Table(
    "settled_audits",
    metadata,
    sa.Column("agent_id", sa.ForeignKey("agents.id"), primary_key=True, autoincrement=False),
    sa.Column("until", Time, nullable=False),
)

checkpoints = sa.Table(
    "checkpoints",
    metadata,
    sa.Column("agent_id", sa.Integer, primary_key=True),
    sa.Column("stream", sa.BigInteger, primary_key=True),
    sa.Column("state_at", Time, nullable=False),  # it takes in every fact up to and at this time
    sa.Column("state", sa.Text, nullable=False),
)

digests = sa.Table(
    "digests",
    metadata,
    sa.Column("as_of", Time, primary_key=True, autoincrement=False),
    sa.Column("body", sa.Text, nullable=False),
)

# How far the audits that go by the day have got with each agent.
daily_audits = sa.Table(
    "daily_audits",
    metadata,
    sa.Column("agent_id", sa.ForeignKey("agents.id"), primary_key=True, autoincrement=False),
    sa.Column("turn", sa.Integer, nullable=False),  # counts the audits that have begun
    sa.Column("tallied_until", Time, nullable=False),
    sa.Column("changed_from", Time),  # the earliest run written since the last audit began
    sa.Column("body", sa.Text, nullable=False),
)

day_tallies = sa.Table(
    "day_tallies",
    metadata,
    sa.Column("agent_id", sa.Integer, primary_key=True),
    sa.Column("day", Time, primary_key=True),
    sa.Column("body", sa.Text, nullable=False),
)

early_reports = sa.Table(
    "early_reports",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("agent_id", sa.ForeignKey("agents.id"), nullable=False),
    sa.Column("window_end", Time, nullable=False),
    sa.Column("body", sa.Text, nullable=False),
)

# Filled once, by the upgrade: each agent that had runs then, and how far its recount has got.
recounts = sa.Table(
    "recounts",
    metadata,
    sa.Column("agent_id", sa.ForeignKey("agents.id"), primary_key=True, autoincrement=False),
    sa.Column("last_run_at", Time, nullable=False),
    sa.Column("stage", sa.Text, nullable=False),
)
