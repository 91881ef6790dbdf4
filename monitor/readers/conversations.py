"""A logged conversation, and an id for it that stays the same as it grows."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any

from monitor.model.records import TokenUsage, ToolDefinition, TurnError
from monitor.model.spans import FORMERLY, Claim, is_random
from monitor.readers.coerce import Fields, stable_hash
from monitor.readers.messages import Message

_GREETING = 20  # characters
_SUFFIXED = re.compile(r"([0-9a-f]{32}(?:-\d+)?)@[0-9a-f]{8}")


@dataclass
class Conversation:
    """What a log says of one run. What it leaves out is worked out from the messages."""

    messages: list[Message] = field(default_factory=list)
    line: int = 0  # where it was last seen
    text: str = ""  # of that document
    row: Any = None  # where a named attribute is looked for
    id: str | None = None
    row_id: str | None = None  # unique in its file at best
    is_named: bool = False  # by `row_id`, so that no row with another id continues it
    setting: tuple[Any, ...] = ()  # who was speaking, by its first request
    keys: tuple[Any, ...] = ()  # what the log calls it, though that may not be unique
    stamp: tuple[Any, ...] = ()  # what marks its beginning, such as the first response's id
    agent: Claim | None = None
    version: Claim | None = None
    metadata: Fields = field(default_factory=dict)  # where else its version and environment may be
    system: str | None = None
    task: str | None = None
    model: str | None = None
    session_id: str | None = None
    start: int | None = None
    end: int | None = None
    own_messages: int | None = None  # how many are not those of sub-agents, which come last
    turns: int | None = None
    usage: TokenUsage | None = None
    success: bool | None = None
    labels: dict[str, str] | None = None
    metrics: dict[str, Any] | None = None
    errors: tuple[TurnError, ...] = ()
    tools: tuple[ToolDefinition, ...] = ()


def run_id(
    log: Conversation, system: str | None, from_settings: tuple[Any, ...], openings: Counter[str]
) -> str:
    """Derive an id from the opening messages, and from how often the file has opened that way.

    What only the settings say of the run goes in a suffix, which `stem` takes off.
    """
    said = [m for m in log.messages if m.role != "system" and (m.text or m.calls)]
    said = said[: _end_of_opening(said, is_stamped=any(log.stamp)) + 1]
    calls = [each for m in said for each in m.calls[:1]]
    is_unique = any(is_random(each.id) for each in calls)
    rest: tuple[Any, ...] = ()
    if not is_unique:
        rest = (
            log.stamp,
            system,
            *map(_as_hashed, (log.agent, log.version)),
            [each.args for each in calls],
        )
        if calls and not any(type(each) is int or is_random(each) for each in log.stamp):
            rest += (next((m.results[0].text for m in log.messages if m.results), None),)
    named = [(each.id, each.tool) for each in calls]
    key = stable_hash(log.keys, log.row_id, [m.text for m in said], named, rest)
    openings[key] += 1
    key = key if openings[key] == 1 else f"{key}-{openings[key]}"
    return (
        f"{key}@{stable_hash(from_settings)[:8]}" if any(from_settings) and not is_unique else key
    )


class _Verbatim(str):
    __repr__ = str.__str__


def _as_hashed(claim: Claim | None) -> _Verbatim | None:
    """Spell a claim as it was spelled in the ids that stores hold, whatever its class is called."""
    if claim is None:
        return None
    rank = f"<Standing.{claim.rank.name}: {claim.rank.value}>"
    return _Verbatim(f"Claim(name={claim.name!r}, standing={rank})")


def as_first_read(log: Conversation) -> Conversation:
    """Leave out the calls and results that the first version of the readers did not see."""
    return replace(log, messages=[said.first_read or said for said in log.messages])


def stem(run_id: str) -> str:
    """What stays of a run's id when its file is read with other settings."""
    found = _SUFFIXED.fullmatch(run_id.partition(FORMERLY)[0])
    return found[1] if found else run_id


def _end_of_opening(said: Sequence[Message], *, is_stamped: bool) -> int:
    """Find the last message that identifies a conversation. Many open with the same greetings, so
    without a stamp that is the first call, or else the reply to a real question."""
    replies = [at for at, m in enumerate(said) if m.role == "model"] or [len(said)]
    call = next((at for at, m in enumerate(said) if m.calls), None)
    if is_stamped and (call is None or any(m.role == "user" for m in said[replies[0] : call])):
        return replies[0]
    if call is not None:
        return call
    asked = list(accumulate(len(m.text or "") * (m.role == "user") for m in said))
    return next((at for at in replies if any(n > _GREETING for n in asked[at:][:1])), len(said))
