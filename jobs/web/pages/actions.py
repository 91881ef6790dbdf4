"""The buttons. Each does what its command does, and leads back to the page that shows it."""

from flask import abort, redirect, request
from werkzeug import Response

from monitor.errors import InputError
from monitor.reports.page_text import MAX_NOTE_LENGTH, SILENCES
from monitor.store.alerts import incidents as stored_incidents
from monitor.store.canary import browsing, reports
from monitor.text.times import parse_duration

from ...alerts import incidents
from ...canary import baselines
from ..backend import backend
from . import addresses
from .lookup import named, required
from .rendering import blueprint
from .reports import acceptance_of


@blueprint.post("/reports/<report_id>/accept")
def accept(report_id: str) -> Response:
    store, note = backend().store, _note()
    with store.read() as tx:
        whole = required(reports.get(tx, report_id), "report")
        drifting = {each.prompt_version or "": each for each in whole.drifting}
        version = named(request.form.get("version", ""), drifting, "drift in this report")
        later = browsing.neighbour(tx, whole.agent_name, whole.window_end, later=True)
        already = acceptance_of(tx, drifting[version])
    # What is accepted is the newest report's drift, which must be what the person was shown.
    if later or not whole.configured:
        abort(409, "This is not the agent's newest report. Open that one, and accept it there.")
    if already is None:
        baselines.accept(store, whole.agent_name, backend().clock(), version=version, note=note)
    elif already.note != note:
        abort(409, "This change has been accepted already, so your note was not added.")
    return redirect(required(addresses.verdict(whole, version), "report"), 303)


@blueprint.post("/incidents/<incident_id>/acknowledge")
def acknowledge(incident_id: str) -> Response:
    note = _note()
    with backend().store.write() as tx:
        required(stored_incidents.get(tx, incident_id), "incident")
        incidents.acknowledge(tx, incident_id, backend().clock(), note)
    return redirect(addresses.page(f"/incidents/{incident_id}"), 303)


@blueprint.post("/incidents/<incident_id>/silence")
def silence(incident_id: str) -> Response:
    note, now, length = _note(), backend().clock(), request.form.get("for", "")
    if length not in SILENCES:
        raise InputError(f"say how long to silence it for: {', '.join(SILENCES)}")
    with backend().store.write() as tx:
        required(stored_incidents.get(tx, incident_id), "incident")
        incidents.silence(tx, incident_id, now, now + parse_duration(length), note)
    return redirect(addresses.page(f"/incidents/{incident_id}"), 303)


def _note() -> str:
    note = request.form.get("note", "").strip()
    if len(note) > MAX_NOTE_LENGTH:
        raise InputError(f"the note is over {MAX_NOTE_LENGTH:,} characters; go back and shorten it")
    return note
