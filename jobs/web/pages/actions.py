"""The buttons. Each does what its command does, once, and leads to the page that shows it."""

from datetime import timedelta

from flask import abort, redirect, request
from werkzeug import Response

from monitor.errors import InputError
from monitor.model.incidents import Incident, Note
from monitor.model.results import Report
from monitor.reports.acceptances import acceptable
from monitor.reports.page_text import ENDINGS, MAX_NOTE_LENGTH, SILENCES
from monitor.store import Transaction
from monitor.store.alerts import incidents as stored_incidents
from monitor.store.canary import baselines as stored_baselines
from monitor.store.canary import reports
from monitor.text.times import parse_duration
from monitor.text.wording import minute

from ...alerts import incidents
from ...canary import baselines
from ...canary.undo import undo_acceptance
from ..backend import backend
from . import addresses
from .lookup import accepted_entry, agent_named, named, required, why_not_acceptable
from .rendering import blueprint, render

_DOUBLE_CLICK = timedelta(minutes=1)


@blueprint.get("/reports/<report_id>/accept")
def confirm_acceptance(report_id: str) -> str | Response:
    with backend().store.read() as tx:
        whole, drifted = _drift_to_accept(tx, report_id)
        if accepted_entry(tx, drifted):
            return _to_report(whole, drifted)
        opened = stored_incidents.find(tx, stored_incidents.Filter(whole.agent_name, "open"))
    own = [
        i
        for i in opened
        if i.report_id == whole.id and (i.kind == "finding" or i.subject == drifted.prompt_version)
    ]
    return render("accept", whole=whole, report=drifted, incidents=own)


@blueprint.post("/reports/<report_id>/accept")
def accept(report_id: str) -> Response:
    store, note = backend().store, _note()
    with store.read() as tx:
        whole, drifted = _drift_to_accept(tx, report_id)
        already = accepted_entry(tx, drifted)
    if already is None:
        version = drifted.prompt_version
        baselines.accept(store, whole.agent_name, backend().clock(), version=version, note=note)
    elif already.acceptance and already.acceptance.note != note:
        abort(409, "This change has been accepted already.")
    return _to_report(whole, drifted)


def _drift_to_accept(tx: Transaction, report_id: str) -> tuple[Report, Report]:
    """What is accepted is the newest report's drift, which must be what the person was shown."""
    whole = required(reports.get(tx, report_id), "report")
    drifting = {each.prompt_version or "": each for each in acceptable(whole)}
    version = named(request.values.get("version", ""), drifting, "drift in this report")
    if why_not := why_not_acceptable(tx, whole):
        abort(409, why_not)
    return whole, drifting[version]


def _to_report(whole: Report, drifted: Report) -> Response:
    return redirect(required(addresses.verdict(whole, drifted.prompt_version), "report"), 303)


@blueprint.post("/agents/<slug>/baselines/<int:baseline_id>/undo")
def undo(slug: str, baseline_id: int) -> Response:
    store, note = backend().store, _note()
    with store.read() as tx:
        agent = agent_named(tx, slug)
        entries = stored_baselines.entries(tx, agent)
    if entry := next((each for each in entries if each.id == baseline_id), None):
        config, now, version = backend().config, backend().clock(), entry.prompt_version
        undo_acceptance(store, config, agent, now, version=version, only=entry.id, note=note)
    return redirect(addresses.agent(agent), 303)


@blueprint.post("/incidents/<incident_id>/acknowledge")
def acknowledge(incident_id: str) -> Response:
    return _answer(incident_id, Note(backend().clock(), "acknowledged", _note()))


@blueprint.post("/incidents/<incident_id>/silence")
def silence(incident_id: str) -> Response:
    now, length = backend().clock(), request.form.get("for", "")
    if length not in SILENCES:
        raise InputError(f"say how long to silence it for: {', '.join(SILENCES)}")
    return _answer(incident_id, Note(now, "silenced", _note(), now + parse_duration(length)))


@blueprint.post("/incidents/<incident_id>/unsilence")
def unsilence(incident_id: str) -> Response:
    return _answer(incident_id, Note(backend().clock(), "unsilenced", _note()))


def _answer(incident_id: str, note: Note) -> Response:
    with backend().store.write() as tx:
        incident = required(stored_incidents.get(tx, incident_id), "incident")
        if not (incident.notes and _is_repeat(note, incident.notes[-1])):
            _record(tx, incident, note)
    return redirect(addresses.page(f"/incidents/{incident_id}"), 303)


def _is_repeat(note: Note, last: Note) -> bool:
    def gist(each: Note) -> tuple[object, ...]:
        return each.action, each.text, each.until and each.until - each.at

    return gist(note) == gist(last) and note.at - last.at < _DOUBLE_CLICK


def _record(tx: Transaction, incident: Incident, note: Note) -> None:
    if note.action == "unsilenced":
        if not incident.is_silenced(note.at):
            abort(409, "This incident is no longer silenced.")
        incidents.unsilence(tx, incident.id, note.at, note.text)
    elif incident.ending and incident.closed_at:
        when = minute(incident.closed_at, backend().config.zone)
        abort(409, f"This incident is closed already, as of {when}. {ENDINGS[incident.ending]}")
    elif note.until:
        incidents.silence(tx, incident.id, note.at, note.until, note.text)
    else:
        incidents.acknowledge(tx, incident.id, note.at, note.text)


def _note() -> str:
    note = request.form.get("note", "").strip()
    if len(note) > MAX_NOTE_LENGTH:
        raise InputError(f"the note is over {MAX_NOTE_LENGTH:,} characters; go back and shorten it")
    return note
