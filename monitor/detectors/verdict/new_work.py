"""Notices when the work itself has changed. That is information, and never drift."""

from collections import Counter
from math import prod, sqrt

from monitor.detectors.verdict.grouping import Unit, labels_of
from monitor.model.evidence import NewWork
from monitor.model.records import Experiment
from monitor.privacy.redact import without_digest
from monitor.text.wording import clip, percent, quoted

_LEAST_SHARE = 0.15
_CLEAR = 3


def find_new_work(groups: list[list[Unit]]) -> NewWork | None:
    """Count the candidates in groups without a baseline run, beyond what chance would put there."""
    unmatched = [group for group in groups if all(unit.side for unit in group)]
    if not unmatched:
        return None
    sizes = [sum(unit.sessions for unit in group) for group in groups]
    candidates = sum(unit.sessions * unit.side for group in groups for unit in group)
    chances = list(zip(sizes, _chances(groups), strict=True))
    expected = sum(size * chance for size, chance in chances)
    noise = sqrt(sum(size**2 * chance * (1 - chance) for size, chance in chances))
    surplus = sum(unit.sessions for group in unmatched for unit in group) - expected
    if surplus <= max(_LEAST_SHARE * candidates, _CLEAR * noise):
        return None
    share = round(surplus / (candidates - expected), 4)
    largest = max(unmatched, key=lambda group: sum(unit.sessions for unit in group))
    known = {each for g in groups for u in g if not u.side for each in labels_of(u.first).items()}
    label = min(labels_of(largest[0].first).items() - known, default=None)
    shared = label and all(label in labels_of(unit.first).items() for unit in largest)
    example = label_in_words(*label) if label and shared else request_in_words(largest[0].first)
    text = f"{percent(share)} of requests are of a new kind"
    return NewWork(share, f"{text}, such as {example}" if example else text)


def _chances(groups: list[list[Unit]]) -> list[float]:
    """Give each group's chance of holding candidates only.

    A run that logs no request or label may be of any kind, so only runs that log alike are mixed.
    """
    units = [unit for group in groups for unit in group]
    old, new = ({name for u in units if u.side == side for name in _logged(u)} for side in (0, 1))
    shared = old & new
    counts = Counter((_logged(u) & shared, u.side) for u in units for _ in range(u.sessions))

    def chance(unit: Unit) -> float:
        alike = _logged(unit) & shared
        return (counts[alike, 1] / (counts[alike, 0] + counts[alike, 1])) ** unit.sessions

    return [prod(map(chance, group)) for group in groups]


def _logged(unit: Unit) -> frozenset[str | None]:
    """The names of its labels, and `None` if it has a request."""
    return frozenset([*labels_of(unit.first), *[None] * bool(unit.first.request_shape)])


def label_in_words(name: str, value: str) -> str:
    return f"{clip(name) or 'task type'} {quoted(value)}"


def request_in_words(run: Experiment) -> str | None:
    """Quote a request, unless only its digest was stored."""
    text = without_digest(run.task or "")
    return quoted(text) if text else None
