"""The message for incidents that have just opened."""

import shlex
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from monitor.config.settings import Config
from monitor.model.evidence import Evidence
from monitor.model.messages import Content
from monitor.reports import cards, phrases
from monitor.reports.layout import Card, Command, Details, Layout, Section, shortened
from monitor.reports.links import link
from monitor.reports.mail.cases import Case, data_of, judged_version, linked, weeks_of, who
from monitor.reports.mail.rendering import DETAILED, render
from monitor.reports.phrases import name_of
from monitor.text.wording import listed, plural

_NO_VERDICT = ("quiet", "traces-stopped", "no-trajectory", "too-few", "re-baselining")


def alert(cases: Sequence[Case], config: Config) -> Content:
    """`cases` are one or more incidents of one kind that opened together."""
    ranked = sorted(cases, key=_strength, reverse=True)
    shown = tuple(_card(case, config, place < DETAILED) for place, case in enumerate(ranked))
    story = _story(ranked)
    commands: tuple[Command, ...] = ()
    if len(cases) > DETAILED:
        commands = (Command("See them all", "driftline incidents list"), *_answers("ID"))
    layout = Layout(
        kind="alert",
        subject=story,
        eyebrow=f"Alert · {phrases.long_day(ranked[0].incident.opened_at, config.zone)}",
        headline=story,
        preheader=shown[0].lead,
        simulated=config.simulated,
        sections=(Section(cards=shown, listed_by="driftline incidents list"),),
        commands=commands,
        link=link(config.base_url, "incidents") if len(cases) > 1 else None,
        footer="You get one alert for an incident, a reminder in each digest while it lasts, "
        "and a note when it is over.",
    )
    return render(layout, data_of(cases), config.zone)


def _strength(case: Case) -> float:
    drifted = judged_version(case)
    return drifted.strength if drifted else float(bool(case.incident.cause))


def _story(cases: Sequence[Case]) -> str:
    names, first = who(cases), cases[0].incident
    match first.kind:
        case "drift":
            return _joined(f"Drift in {names}", _in_common(cases) or _roll_call(cases))
        case "fall":
            return _joined(f"Worse results in {names}", first.title if len(cases) == 1 else "")
        case "finding" if first.cause:
            same = [case for case in cases if case.incident.cause == first.cause]
            more = len(cases) - len(same)
            rest = f", and {plural(more, 'other finding')}" if more else ""
            return f"Tool trouble in {who(same)}: {first.title}{rest}"
        case "finding" if len(cases) == 1:
            return _joined(f"New finding in {names}", first.title)
        case "finding":
            return f"{plural(len(cases), 'new finding')} in {names}"
        case "job-failed":
            return f"{names} failed"
        case "quiet":
            return f"{names} went quiet"
        case "traces-stopped":
            return f"{names} stopped logging traces"
        case "no-verdict":
            reasons = {_why_unjudged(case) for case in cases}
            return _joined(f"{names} cannot be judged", "" if len(reasons) > 1 else reasons.pop())


def _joined(news: str, detail: str) -> str:
    return f"{news}: {detail}" if detail else news


def _why_unjudged(case: Case) -> str:
    condition = case.report.condition if case.report else None
    return phrases.LABELS[condition].lower() if condition in _NO_VERDICT else ""


def _in_common(cases: Sequence[Case]) -> str:
    """What the drifts share: one story about a tool, or else a tool or model that most name."""
    titles = {case.incident.title for case in cases}
    if len(titles) == 1 and all(map(_blames_a_tool, cases)):
        return titles.pop()
    leads = {(name_of(case.incident), lead) for case in cases for lead in _leads(case)}
    agents = len({name_of(case.incident) for case in cases})
    for lead, count in Counter(lead for _, lead in sorted(leads)).most_common(1):
        if count == agents > 1:
            return f"{lead} in {'both' if agents == 2 else 'all'}"
        if count > max(1, agents / 2):
            return f"{lead} in {count:,} of them"
    return ""


def _blames_a_tool(case: Case) -> bool:
    evidence = _evidence(case)
    return bool(evidence and evidence.changes and evidence.changes[0].tool)


def _evidence(case: Case) -> Evidence | None:
    drifted = judged_version(case)
    return drifted.evidence if drifted else None


def _roll_call(cases: Sequence[Case]) -> str:
    names = list(dict.fromkeys(shortened(name_of(case.incident), 30) for case in cases))
    return listed(names) if len(names) > 1 else cases[0].incident.title


def _leads(case: Case) -> list[str]:
    evidence = _evidence(case)
    if evidence is None:
        return []
    changes, suspects = evidence.changes, evidence.suspects
    tools = [change.tool for change in changes if change.tool]
    models = [each.subject for each in suspects if each.kind == "model"]
    shared = [each.subject for each in suspects if each.kind == "fleet"]
    return [
        *(f"{tool} changed" for tool in tools),
        *(f"model {name} is a suspect" for name in (*models, *shared) if name not in tools),
    ]


def _card(case: Case, config: Config, charted: bool) -> Card:
    incident, report, zone = case.incident, case.report, config.zone
    strip = weeks_of(case, zone) if charted else None
    if report and (drifted := judged_version(case)) and incident.kind == drifted.status == "drift":
        card = cards.drift(report, drifted, strip, zone)
    elif case.finding:
        card = cards.finding(case.finding, zone)
    elif report and incident.kind not in ("drift", "fall", "finding") and _why_unjudged(case):
        card = cards.unjudged(report, strip)
    else:
        card = replace(cards.incident(incident), details=Details(commands=_first_commands(case)))
    details = card.details or Details()
    return replace(
        linked(card, case, config.base_url),
        asides=(*card.asides, f"Incident `{incident.id}`."),
        details=replace(details, commands=(*details.commands, *_answers(shlex.quote(incident.id)))),
    )


def _first_commands(case: Case) -> tuple[Command, ...]:
    incident, judged = case.incident, judged_version(case)
    if case.report and judged and judged.fall:
        return cards.next_steps(case.report, judged)
    if incident.kind == "finding":
        return (Command("Look closer", "driftline findings list"),)
    status = Command("Look closer", "driftline status")
    if incident.kind == "job-failed":
        return status, Command("Check the set-up", "driftline doctor")
    return (status,)


def _answers(incident_id: str) -> tuple[Command, ...]:
    return (
        Command("Say that you are on it", f"driftline incidents ack {incident_id}"),
        Command("Silence it for a week", f"driftline incidents silence {incident_id} --for 7d"),
    )
