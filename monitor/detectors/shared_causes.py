"""Notices when several agents drift on one tool or one model."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from monitor.model.evidence import Suspect
from monitor.model.results import Report
from monitor.text.wording import listed, quoted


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

    return [with_suspects(report, suspects) for report in reports]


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
            agents[subject].add(report.agent_name)
    return agents


def _others(agents: set[str], report: Report) -> str:
    return listed([quoted(name) for name in sorted(agents - {report.agent_name})])
