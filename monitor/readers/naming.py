"""Which of the names in a log may name an agent or a prompt version, in every format."""

import re
from functools import lru_cache
from typing import Any

from monitor.model.spans import Claim, Rank, strongest
from monitor.readers.coerce import Fields, first, name, stable_hash

_UUID = r"[0-9a-f]{8}(?:[-_][0-9a-f]{4}){3}[-_][0-9a-f]{12}"
_INSTANCE_ID = re.compile(rf"{_UUID}|[0-9a-f]{{24}}", re.IGNORECASE)
_HELPER = re.compile("summar|title|classif|guardrail|moderat|compact|rewrit|judge|evaluat", re.I)

_MONTH = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\b\.?"
)
_WEEKDAY = r"(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?\b"
_DAY, _YEAR = r"[0-3]?\d(?:st|nd|rd|th)?\b", r"20\d\d"
_ZONE = r"z|[+-]\d\d:?\d\d| (?:(?:a[ce]|nz|[ecmp])[sd]t|[cew]es?t|bst|gmt)\b"  # summer changes it
_CLOCK = r"[0-2]?\d(?::[0-5]\d){1,2}(?:[.,]\d+)?(?: ?[ap]\.?m\b)?|\d\d? ?[ap]m"
_TIME = rf"(?:{_CLOCK})(?:{_ZONE})?"
_DATES = (
    rf"{_YEAR}[-/.]\d\d?[-/.]\d\d?(?:t(?:{_TIME}))?",
    rf"{_YEAR}[01]\d[0-3]\d(?:t\d{{4,6}}z?)?",
    rf"\d\d?[-/.]\d\d?[-/.]{_YEAR}|\d\d/\d\d/\d\d|\d\d?/\d\d?/[23]\d",
    rf"{_MONTH} +(?:{_DAY}(?:,? {_YEAR})?|{_YEAR})",
    rf"{_DAY}\.?[ -](?:of )?{_MONTH},?[ -]{_YEAR}",
    rf"{_YEAR}年\d\d?月\d\d?日",
)
_VARYING = re.compile(
    rf"x-anthropic-billing-header:.*|(?<![0-9a-z])(?:{_UUID}"
    rf"|(?:{_WEEKDAY},? (?:the )?)?(?:{'|'.join(_DATES)})(?:,? \(?{_WEEKDAY}\)?)?"
    rf"|(?:{_WEEKDAY},? (?:at )?)?{_TIME}"
    rf"|(?:today is|(?:today|current day|day of (?:the )?week):) {_WEEKDAY}(?!,? \w* ?\d)"
    r"|1[5-9]\d{8}(?:\d{3}|\.\d+)?"  # seconds or milliseconds since 1970
    r"|(?:nonce|(?:request|session|trace|run|conversation)[ _-]?id)\"? ?[:=] ?\"?[\w-]+"
    r"|(?=\d*[a-f])(?=[a-f]*\d)[0-9a-f]{8,}|(?=\d*[a-z])(?=(?:[a-z]*\d){2})[0-9a-z]{20,}"
    r")(?![0-9a-z])",
    re.IGNORECASE,
)


def claim(value: Any, rank: Rank) -> Claim | None:
    return _claim(value, rank) if type(value) in (str, int, float) else None


@lru_cache(maxsize=1024, typed=True)
def _claim(value: str | float, rank: Rank) -> Claim | None:
    label = name(value)
    return None if label is None else Claim(label, rank)


@lru_cache(maxsize=1024)
def is_instance_id(label: str) -> bool:
    """Whether a name holds a UUID or the like, which frameworks give to unnamed agents."""
    return bool(_INSTANCE_ID.search(label))


def best_agent(given: Claim | None, *logged: Claim | None) -> Claim | None:
    return strongest(given, *[each for each in logged if each and not is_instance_id(each.name)])


def is_helper(label: Any) -> bool:
    """Whether a prompt or a model call is named for a side job, such as a summary or a title."""
    return type(label) is str and bool(_HELPER.search(label))


def agent_in(metadata: Fields) -> Claim | None:
    return claim(first(metadata, "lc_agent_name", "agent_name"), Rank.GIVEN)


def version_in(metadata: Fields) -> Claim | None:
    return (
        claim(metadata.get("lc_hub_commit_hash"), Rank.EXACT)
        or claim(first(metadata, "prompt_version", "prompt.version", "agent_version"), Rank.LOGGED)
        or claim(first(metadata, "version", "revision_id", "release"), Rank.HINT)
    )


def environment_in(metadata: Fields) -> str | None:
    return name(first(metadata, "environment", "deployment_environment", "env"))


@lru_cache(maxsize=64)
def version_of_prompt(system: str) -> Claim:
    """Name a system prompt by a hash of it, less its dates, times and nonces."""
    return hashed_prompt(_VARYING.sub("#", system))


def hashed_prompt(system: str) -> Claim:
    return Claim(f"prompt-{stable_hash(system.strip())[:12]}", Rank.DERIVED)
