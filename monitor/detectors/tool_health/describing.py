"""Words an episode as a finding: both figures, the onset, what the tool said, what coincided."""

import re
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, tzinfo
from statistics import median
from typing import NamedTuple

from monitor.config.schedule import day_of
from monitor.detectors.tool_health.symptoms import is_large_rise, lacking, share_on, shows, total
from monitor.detectors.tool_health.tallies import observe
from monitor.model.days import Day, Episode
from monitor.model.findings import Finding, Sighting, ToolKind, finding_id
from monitor.model.records import Experiment, ToolCall
from monitor.text.wording import clip, number, percent, quoted

_EXAMPLES, _QUOTE_LENGTH = 3, 160


class _Words(NamedTuple):
    title: str
    lasting: str  # the message while it is open
    over: str
    example: str
    advice: str
    closes_when: str


_ACCEPTED = ", or `driftline baseline accept` makes the change the new normal."
_WORDS: dict[ToolKind, _Words] = {
    "tool-failing": _Words(
        "{tool} is failing",
        "{tool} fails in {now} of its calls",
        "{tool} failed in {now} of its calls",
        "failed",
        "Call the tool by hand, and check its service, credentials and quota.",
        f"It closes once the tool's calls succeed again{_ACCEPTED}",
    ),
    "tool-empty": _Words(
        "{tool} returns nothing",
        "{tool} returns nothing in {now} of its successful calls",
        "{tool} returned nothing in {now} of its successful calls",
        "returned nothing",
        "Repeat one of these calls by hand: the tool's index, data or permissions may be gone.",
        f"It closes once the tool returns results again{_ACCEPTED}",
    ),
    "tool-replies-changed": _Words(
        "{tool} gives an unfamiliar reply",
        "{tool} gives one unfamiliar form of reply in {now} of its successful calls",
        "{tool} gave one unfamiliar form of reply in {now} of its successful calls",
        "gave that form of reply",
        "Read the reply: it may be an error page, a login prompt or a new schema.",
        f"It closes once that reply stops{_ACCEPTED}",
    ),
    "argument-lost": _Words(
        "{tool} is no longer passed {argument}",
        "{tool} is passed {argument} in {now} of its calls",
        "{tool} was passed {argument} in {now} of its calls",
        "was called without {argument}",
        "Check the tool's description and schema, and whether the model has changed.",
        f"It closes once the argument is passed again{_ACCEPTED}",
    ),
    "tool-slow": _Words(
        "{tool} is slow",
        "{tool} takes {now} in the median",
        "{tool} took {now} in the median",
        "took {duration}",
        "Check the load on the tool's service, and the size of what it is asked for.",
        "It closes once the tool is quick again, or slow for long enough to be the normal.",
    ),
}


def days_of(episode: Episode, days: Iterable[Day]) -> list[Day]:
    """Pick the days of the episode on which the symptom can be told."""
    return [
        day
        for day in days
        if episode.began <= day.start < (episode.ended or day.end)
        and share_on(day, episode.symptom).sessions
    ]


def telling_days(episode: Episode, days: Iterable[Day]) -> list[Day]:
    """Pick the first and the last day that show the symptom clearly, for their runs."""

    def is_clear(day: Day) -> bool:
        share = share_on(day, episode.symptom)
        has_only_eased = not episode.closed and is_large_rise(
            episode.symptom, episode.before, share
        )
        return has_only_eased or share.rate >= (episode.before.rate + episode.during.rate) / 2

    own = [day for day in days_of(episode, days) if share_on(day, episode.symptom).hits]
    return own[:1] + list(filter(is_clear, own[1:]))[-1:]


def finding_of(
    agent: str, episode: Episode, days: Sequence[Day], runs: Iterable[Experiment], zone: tzinfo
) -> Finding:
    """`runs` are those of the `telling_days`, oldest first, as far as they have not been pruned."""
    symptom, words = episode.symptom, _WORDS[episode.symptom.kind]
    telling = telling_days(episode, days)
    first_seen, examples, quote = _evidence(episode, runs)
    if first_seen is None or first_seen >= day_of(episode.began, zone).end:
        first_seen = episode.began  # that day's runs have been pruned
    last_seen = max(telling[-1].start, examples[0].at if examples else episode.began)
    before, now = _figures(episode, days)
    names = {"tool": quoted(symptom.tool), "argument": quoted(symptom.detail), "now": now}
    message = (words.over if episode.closed else words.lasting).format(**names)
    if _weighs_calls_unequally(episode, days):
        message += " in the average session"
    message += f" (before: {before}), {_period(episode, last_seen, zone)}."
    if quote:
        message += f" Commonest {'error' if symptom.kind == 'tool-failing' else 'reply'}: {quote}."
    return Finding(
        id=finding_id(agent, symptom.kind, symptom.subject),
        kind=symptom.kind,
        agent_name=agent,
        subject=symptom.subject,
        status="closed" if episode.closed else "open",
        closed_because=episode.ending,
        alerts=episode.alerts,
        count=round(total(share_on(day, symptom) for day in days_of(episode, days)).hits),
        saved=0,
        first_seen=first_seen,
        last_seen=last_seen,
        message=message,
        advice=words.advice,
        examples=examples,
        tool=symptom.tool,
        title=words.title.format(tool=clip(symptom.tool), argument=clip(symptom.detail)),
        closes_when=words.closes_when,
        coincided=tuple(_coincidences(episode, days, zone)),
    )


def day_name(time: datetime, zone: tzinfo) -> str:
    local = time.astimezone(zone)
    return f"{local:%a} {local.day} {local:%b %Y}"


def _period(episode: Episode, last_seen: datetime, zone: tzinfo) -> str:
    first, last = day_name(episode.began, zone), day_name(last_seen, zone)
    if episode.ending != "cause-gone":
        return f"since {first}"
    return f"on {first}" if first == last else f"from {first} to {last}"


def _figures(episode: Episode, days: Sequence[Day]) -> tuple[str, str]:
    symptom, own = episode.symptom, days_of(episode, days)
    if symptom.kind == "tool-slow":
        now = median(day.tools[symptom.tool].median_ms or 0 for day in own)
        return _duration(episode.usual_ms or 0), _duration(now)
    shares = [episode.before, total(share_on(day, symptom) for day in own)]
    old, new = map(lacking, shares) if symptom.kind == "argument-lost" else shares
    return percent(old.rate), percent(new.rate)


def _weighs_calls_unequally(episode: Episode, days: Sequence[Day]) -> bool:
    """Whether its figure, a mean over sessions, can differ from the share of all calls."""
    symptom, own = episode.symptom, days_of(episode, days)
    is_mixed = 0 < total(share_on(day, symptom) for day in own).rate < 1
    has_repeats = any(each.calls > each.sessions for each in (d.tools[symptom.tool] for d in own))
    return symptom.kind != "tool-slow" and is_mixed and has_repeats


def _duration(ms: float) -> str:
    return f"{number(ms)} ms" if ms < 1000 else f"{number(ms / 1000)} s"


def _evidence(
    episode: Episode, runs: Iterable[Experiment]
) -> tuple[datetime | None, tuple[Sighting, ...], str]:
    """Find the first run with the symptom, the newest few, and what the tool most often said."""
    symptom = episode.symptom
    first, newest = None, deque[Sighting](maxlen=_EXAMPLES)
    said = defaultdict[str, Counter[str]](Counter)  # by the text without its numbers and ids
    for run in runs:
        calls = run.trace.tool_calls if run.trace else ()
        hits = [
            each for each in calls if each.tool == symptom.tool and shows(symptom, observe(each))
        ]
        if not hits:
            continue
        detail = _WORDS[symptom.kind].example.format(
            argument=quoted(symptom.detail), duration=_duration(hits[0].duration_ms or 0)
        )
        if quote := _quote(symptom.kind, hits[0]):
            said[re.sub(r"\w*\d\w*", "", quote)][quote] += 1
        first = first or run.started_at
        newest.appendleft(
            Sighting(
                kind=symptom.kind,
                subject=symptom.subject,
                at=run.started_at,
                detail=f"{detail}: {quote}" if quote else detail,
                session_id=run.session_id or "",
                run_id=run.id,
                alerts=episode.alerts,
            )
        )
    alike = max(said.values(), key=Counter.total, default=Counter())
    return first, tuple(newest), max(reversed(alike), key=alike.__getitem__, default="")


def _quote(kind: ToolKind, call: ToolCall) -> str:
    if kind in ("argument-lost", "tool-slow"):
        return ""
    text = call.result_summary
    if kind == "tool-failing":
        text = call.error_message or text or call.error_class
    return quoted(" ".join(text.split()), _QUOTE_LENGTH) if text and text.strip() else ""


def _coincidences(episode: Episode, days: Sequence[Day], zone: tzinfo) -> Iterator[str]:
    """Name the versions and models first seen between the tool's last good day and the onset."""
    since = last_good_day(episode, days)
    seen: dict[str, set[str]] = {"prompt version": set(), "model": set()}
    for day in (day for day in days if day.start <= episode.began):
        for (noun, known), names in zip(seen.items(), (day.versions, day.models), strict=True):
            for name in names if known and day.start >= since else ():
                if name not in known:
                    yield f"{noun} {quoted(name)} first ran on {day_name(day.start, zone)}"
            known.update(names)


def last_good_day(episode: Episode, days: Iterable[Day]) -> datetime:
    called = (day.start for day in days if episode.symptom.tool in day.tools)
    return max((start for start in called if start < episode.began), default=episode.began)
