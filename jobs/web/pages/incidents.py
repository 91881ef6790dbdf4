"""Incidents, and what people did about them."""

from monitor.model.incidents import ON_A_VERSION, Incident
from monitor.model.versions import BaselineEntry
from monitor.reports.page_text import OPEN_OR_CLOSED
from monitor.store.alerts import incidents
from monitor.store.audits import findings
from monitor.store.canary import reports

from ..backend import backend
from ..filters import filters, paged
from .lookup import agent_names, can_accept, newest_acceptance, required
from .rendering import blueprint, render


@blueprint.get("/incidents")
def incident_list() -> str:
    chosen = filters(OPEN_OR_CLOSED)
    where = incidents.Filter(**vars(chosen))
    with backend().store.read() as tx:
        found = paged(lambda n, skip: incidents.find(tx, where, limit=n, offset=skip))
        return render("incidents", incidents=found, chosen=chosen, agents=agent_names(tx))


@blueprint.get("/incidents/<incident_id>")
def incident(incident_id: str) -> str:
    with backend().store.read() as tx:
        found = required(incidents.get(tx, incident_id), "incident")
        whole = reports.get(tx, found.report_id) if found.report_id else None
        drifted = whole.on_version(found.subject) if whole and found.kind in ON_A_VERSION else None
        is_acceptable = whole and drifted and can_accept(tx, whole, drifted)
        accepted = newest_acceptance(tx, found.agent_name or "", found.subject)
        finding = findings.get(tx, found.subject) if found.kind == "finding" else None
    return render(
        "incident",
        incident=found,
        whole=whole,
        drifted=drifted,
        can_accept=is_acceptable,
        finding=finding,
        to_undo=accepted if _has_closed(accepted, found) else None,
    )


def _has_closed(entry: BaselineEntry | None, incident: Incident) -> bool:
    closings = {note.at for note in incident.notes if note.action == "accepted"}
    return bool(entry and entry.acceptance and entry.acceptance.accepted_at in closings)
