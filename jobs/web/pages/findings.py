"""What the nightly audits found."""

from monitor.reports.page_text import OPEN_OR_CLOSED
from monitor.store.alerts import incidents
from monitor.store.audits import findings
from monitor.store.runs import agents, runs

from ..backend import backend
from ..filters import filters, paged
from .lookup import required
from .rendering import blueprint, render


@blueprint.get("/findings")
def finding_list() -> str:
    chosen = filters(OPEN_OR_CLOSED)
    where = findings.Filter(**vars(chosen))
    with backend().store.read() as tx:
        found = paged(lambda n, skip: findings.find(tx, where, limit=n, offset=skip))
        return render("findings", findings=found, chosen=chosen, agents=agents.names(tx))


@blueprint.get("/findings/<finding_id>")
def finding(finding_id: str) -> str:
    with backend().store.read() as tx:
        found = required(findings.get(tx, finding_id), "finding")
        run_ids = [each.run_id for each in found.examples if each.run_id]
        stored = {run.id for run in runs.each_of(tx, found.agent_name, run_ids)}
        own = [
            each for each in incidents.of_agent(tx, found.agent_name) if each.subject == found.id
        ]
    own.sort(key=lambda incident: incident.opened_at, reverse=True)
    return render("finding", finding=found, stored=stored, incidents=own)
