"""Looks across agents: those that drift alike or share a tool's fault, and their probes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import timedelta
from functools import partial

from msgspec.structs import replace

from monitor.config.probes import PROBE_SUFFIX
from monitor.model.evidence import Suspect
from monitor.model.findings import Finding
from monitor.model.results import Report
from monitor.text.wording import listed, quoted

_TOGETHER = timedelta(days=3)


def causes_of_findings(found: Iterable[Finding]) -> dict[str, str]:
    """Give one name, by finding id, to the findings of one kind on one tool that began together."""
    first: dict[tuple[str, str], Finding] = {}
    causes = {}
    for each in sorted((each for each in found if each.tool), key=lambda each: each.first_seen):
        same = (each.kind, each.subject)
        if each.first_seen - first.setdefault(same, each).first_seen > _TOGETHER:
            first[same] = each
        causes[each.id] = f"{each.kind} {each.subject} {first[same].first_seen.date()}"
    return causes


def with_shared_causes(reports: Sequence[Report]) -> list[Report]:
    """The reports of one window, with a `fleet` suspect wherever others drift alike."""
    drifting = [each for report in reports for each in report.drifting]
    by_tool, by_model = _agents_by(_tools, drifting), _agents_by(_new_models, drifting)
    model_users = _agents_by(_models, reports)

    def suspects(report: Report) -> Iterable[Suspect]:
        for tool in _tools(report):
            if others := _others(by_tool[tool], report):
                yield Suspect("fleet", tool, f"{quoted(tool)} also changed in {others}")
        for model in _new_models(report):
            users = len(model_users[model] | by_model[model])
            # Two among the many agents on a popular model are a coincidence.
            if (others := _others(by_model[model], report)) and 3 * len(by_model[model]) >= users:
                share = f"{len(by_model[model])} of the {users} agents on {quoted(model)} drifted"
                yield Suspect("fleet", model, f"{share}, also {others}")

    by_name = {report.agent_name: report for report in reports}
    with_probes = (with_suspects(report, partial(_probe_suspects, by_name)) for report in reports)
    return [with_suspects(report, suspects) for report in with_probes]


def _probe_suspects(reports: Mapping[str, Report], drifted: Report) -> Iterable[Suspect]:
    """A probe's work never changes, so it tells a changed agent from changed traffic."""
    agent = _agent_of(drifted)
    traffic, probe = reports.get(agent), reports.get(agent + PROBE_SUFFIX)
    if traffic is None or probe is None:
        return
    if traffic.drifting and probe.drifting:
        text = "the agent changed, as both its traffic and its probe's fixed tasks drifted"
        yield Suspect("probe", agent, text)
    elif probe.status == "ok" and not probe.provisional and probe.last_run_at:
        onset = drifted.evidence and drifted.evidence.onset
        if not onset or onset.at <= probe.last_run_at:  # or the probe has yet to meet the change
            text = (
                "its probe's fixed tasks did not drift, so look at the traffic and the tools' data"
            )
            yield Suspect("probe", agent, text)


def _agent_of(report: Report) -> str:
    """An agent and its probe are one agent, and not two witnesses."""
    return report.agent_name.removesuffix(PROBE_SUFFIX)


def with_suspects(report: Report, find: Callable[[Report], Iterable[Suspect]]) -> Report:
    """Add to the suspects of each drifted version of a report."""
    others = tuple(with_suspects(other, find) for other in report.other_versions)
    report = replace(report, other_versions=others)
    if report.status != "drift" or report.evidence is None:
        return report
    suspects = (*report.evidence.suspects, *find(report))
    return replace(report, evidence=replace(report.evidence, suspects=suspects))


def _tools(report: Report) -> Iterable[str]:
    changes = report.evidence.changes if report.evidence else ()
    return dict.fromkeys(change.tool for change in changes if change.tool)


def _new_models(report: Report) -> Iterable[str]:
    """A model that an agent has always had is no suspect, however many others drift on it."""
    suspects = report.evidence.suspects if report.evidence else ()
    return [suspect.subject for suspect in suspects if suspect.kind == "model"]


def _models(report: Report) -> Iterable[str]:
    return list(report.profile.models)[:1] if report.profile else ()


def _agents_by(
    subjects: Callable[[Report], Iterable[str]], reports: Sequence[Report]
) -> defaultdict[str, set[str]]:
    agents = defaultdict(set)
    for report in reports:
        for subject in subjects(report):
            agents[subject].add(_agent_of(report))
    return agents


def _others(agents: set[str], report: Report) -> str:
    return listed([quoted(name) for name in sorted(agents - {_agent_of(report)})])
