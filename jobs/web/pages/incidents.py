"""Incidents, and what people did about them."""

from monitor.reports.page_text import OPEN_OR_CLOSED
from monitor.store.alerts import incidents
from monitor.store.audits import findings
from monitor.store.canary import browsing, reports
from monitor.store.runs import agents

from ..backend import backend
from ..filters import filters, paged
from .lookup import required
from .rendering import blueprint, render


@blueprint.get("/incidents")
def incident_list() -> str:
    chosen = filters(OPEN_OR_CLOSED)
    where = incidents.Filter(**vars(chosen))
    with backend().store.read() as tx:
        found = paged(lambda n, skip: incidents.find(tx, where, limit=n, offset=skip))
        return render("incidents", incidents=found, chosen=chosen, agents=agents.names(tx))


@blueprint.get("/incidents/<incident_id>")
def incident(incident_id: str) -> str:
    with backend().store.read() as tx:
        found = required(incidents.get(tx, incident_id), "incident")
        whole = reports.get(tx, found.report_id) if found.report_id else None
        later = whole and browsing.neighbour(tx, whole.agent_name, whole.window_end, later=True)
        finding = findings.get(tx, found.subject) if found.kind == "finding" else None
    return render(
        "incident",
        incident=found,
        whole=whole,
        drifted=whole.on_version(found.subject) if whole and found.kind == "drift" else None,
        is_newest=not later,
        finding=finding,
    )
