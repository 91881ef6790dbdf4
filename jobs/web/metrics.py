"""For the monitor's own monitors: `/healthz`, and `/metrics` in Prometheus's text format."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime

from flask import Blueprint, Response

from monitor.config.settings import Config
from monitor.store import Transaction, deadlines
from monitor.store.alerts import incidents
from monitor.store.audits import findings
from monitor.store.canary import reports
from monitor.store.runs import agents
from monitor.store.schedule import job_runs

from ..status.health import health
from .backend import backend

blueprint = Blueprint("metrics", __name__)

_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n"})

Sample = tuple[Mapping[str, str], float]


@blueprint.get("/healthz")
def healthz() -> dict[str, str]:
    with deadlines.changed(answer=deadlines.current().reach), backend().store.read() as tx:
        agents.any_exists(tx)
    return {"status": "ok"}


@blueprint.get("/metrics")
def metrics() -> Response:
    config = backend().config
    with backend().store.read() as tx:
        lines = [*_of_agents(tx, config), *_of_jobs(tx, config, backend().clock())]
    return Response("".join(lines), content_type="text/plain; version=0.0.4; charset=utf-8")


def _of_agents(tx: Transaction, config: Config) -> Iterator[str]:
    judged = (each for each in reports.newest_of_each(tx) if config.agent(each.agent_name).enabled)
    yield from _gauge(
        "agent_status",
        "1 for the status in the agent's newest report.",
        (({"agent": each.agent_name, "status": each.condition}, 1) for each in judged),
    )
    found = findings.open_by_agent(tx)
    opened = Counter(
        i.agent_name or "" for i in incidents.find(tx, incidents.Filter(status="open"))
    )
    yield from _gauge(
        "open_incidents",
        "Open incidents. Those of the jobs have no agent.",
        (({"agent": agent}, opened[agent]) for agent in ("", *found)),
    )
    yield from _gauge(
        "open_findings",
        "Open findings of the audits.",
        (({"agent": agent}, count) for agent, count in found.items()),
    )


def _of_jobs(tx: Transaction, config: Config, now: datetime) -> Iterator[str]:
    state = health(tx, config, now)
    overdue = {each.job for each in state.overdue}
    done = {job: job_runs.last_finished(tx, job, only_done=True) for job in config.crons}
    # Not `job`: Prometheus keeps that label for the scrape's own name.
    yield from _gauge(
        "job_last_success_timestamp_seconds",
        "When the job last finished without a failure; 0 if it never has.",
        (({"job_name": job}, at.timestamp() if at else 0) for job, at in done.items()),
    )
    yield from _gauge(
        "job_overdue",
        "1 if the job has missed a slot of its schedule.",
        (({"job_name": job}, int(job in overdue)) for job in done),
    )
    yield from _gauge("outbox_waiting", "Messages that are not sent yet.", [({}, state.waiting)])
    yield from _gauge(
        "outbox_stuck", "Those that have failed, or have waited long.", [({}, len(state.stuck))]
    )


def _gauge(name: str, meaning: str, samples: Iterable[Sample]) -> Iterator[str]:
    yield f"# HELP driftline_{name} {meaning}\n# TYPE driftline_{name} gauge\n"
    for labels, value in samples:
        pairs = ",".join(f'{key}="{text.translate(_ESCAPES)}"' for key, text in labels.items())
        yield f"driftline_{name}{pairs and '{' + pairs + '}'} {value}\n"
