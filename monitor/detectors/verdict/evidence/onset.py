"""When a change began: the best split of the runs in time, if chance does not explain it."""

from collections.abc import Sequence
from datetime import timedelta, tzinfo

import numpy as np

from monitor.detectors.verdict.behaviour import Run
from monitor.detectors.verdict.contrast import ranks
from monitor.detectors.verdict.design import Floats
from monitor.detectors.verdict.family import Described
from monitor.detectors.verdict.sampling import generator
from monitor.model.evidence import Change, Evidence, Onset

_RATE = 0.01
_SHUFFLES = 999
_MAX_BINS = 256
_PLAUSIBLE = 6  # a split is plausible within this much of the best one's chi-square
_HOURS = timedelta(hours=3)
_DAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")  # strftime would follow the locale
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")


def degrees_of_change(runs: list[Run], found: list[Described]) -> Floats:
    """How much each run shows of the changes, the first counting most. NaN where none applies."""
    total, applies = np.zeros(len(runs)), np.zeros(len(runs), bool)
    for position, (change, measure) in enumerate(found, start=1):
        values = ranks(np.array([measure(run) for run in runs], float))
        known = ~np.isnan(values)
        applies |= known
        if known.any() and (spread := values[known].std()) > 1e-9:
            direction = 1 if change.after > change.before else -1
            total[known] += direction * (values[known] - 0.5) / spread / position**0.5
    return np.where(applies, total, np.nan)


def find_onset(
    baseline: list[Run], later: list[Run], found: list[Described], model: str | None, zone: tzinfo
) -> Onset | None:
    """`model` is one that is suspected: its arrival is tried first, as the likeliest split."""
    degrees = degrees_of_change(baseline + later, found)
    normal, degrees = degrees[: len(baseline)], degrees[len(baseline) :]
    normal, known = normal[~np.isnan(normal)], np.flatnonzero(~np.isnan(degrees))
    values = degrees[known]
    if len(values) < 2 or not len(normal) or values.std() < 1e-9:
        return None
    rises = _rises(values)
    # The chi-square of a split, against the noise that is left once the best one is made.
    fit = np.maximum(0, rises) ** 2 / max(1e-9, values.var() - rises.max() ** 2 / len(values))
    plausible = np.flatnonzero(fit >= fit.max() - _PLAUSIBLE) + 1
    rng = generator(later)

    arrival = next((i for i, run in enumerate(later) if model and run.record.model == model), 0)
    split = int(known.searchsorted(arrival))
    if split in plausible and _is_significant(values, rng, split):
        first, since, until = arrival, arrival - 1, arrival
    elif _is_significant(values, rng):
        split = int(rises.argmax()) + 1
        first, since, until = known[split], known[plausible[0] - 1], known[plausible[-1]]
    else:
        return None
    # Runs that are already nearer to the changed ones than to the baseline only got worse.
    if values[:split].mean() > (normal.mean() + values[split:].mean()) / 2:
        return None
    doubt = later[until].record.started_at - later[since].record.started_at
    return _onset(later[first], doubt <= _HOURS, zone)


def continued_onset(
    previous: Evidence, changes: Sequence[Change], own: Onset | None
) -> Onset | None:
    """Keep the date of a change that was already reported, or else give these runs' `own`.

    The strongest change must be among those reported; where the runs date nothing, any one will do.
    """
    reported = set(map(_subject, previous.changes))
    continues = any(_subject(each) in reported for each in (changes[:1] if own else changes))
    return previous.onset if continues and previous.onset else own


def _subject(change: Change) -> tuple[str, str | None, bool]:
    kind = "tool-use" if change.kind == "new-tool" else change.kind
    # One kind covers many habits of answers, arguments or results, which rise and fall together.
    is_family = kind.startswith(("answer", "arguments", "results"))
    return kind, change.tool, is_family or change.after > change.before


def _rises(values: Floats) -> Floats:
    """For each split along the last axis, how much higher the later part lies."""
    size = values.shape[-1]
    before = np.arange(1, size)
    sums = (values - values.mean()).cumsum(axis=-1)[..., :-1]
    return np.asarray(-sums / np.sqrt(before * (size - before) / size))


def _is_significant(values: Floats, rng: np.random.Generator, split: int | None = None) -> bool:
    """Shuffles the order in time. Without a given split, each shuffle too may take its best."""
    width = -(-len(values) // _MAX_BINS)
    bins = values[: len(values) // width * width].reshape(-1, width).sum(axis=1)
    orders = np.vstack([bins, rng.permuted(np.tile(bins, (_SHUFFLES, 1)), axis=1)])
    rises = _rises(orders)
    if split is None:
        best = rises.max(axis=1)
    else:
        best = rises[:, min(max(1, split // width), len(bins) - 1) - 1]
    return bool((best >= best[0] - 1e-9).mean() <= _RATE)


def _onset(run: Run, to_the_hour: bool, zone: tzinfo) -> Onset:
    at = run.record.started_at
    local = at.astimezone(zone)
    text = f"since {_DAYS[local.weekday()]} {local.day} {_MONTHS[local.month - 1]} {local.year}"
    if to_the_hour:
        return Onset(at, "hour", f"{text}, about {local:%H:%M} {local.tzname()}")
    return Onset(at, "day", text)
