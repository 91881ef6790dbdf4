"""Chooses the runs to open, and for each that shows a change, a like run from the baseline."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from monitor.detectors.alignment import like_requests, nearest
from monitor.detectors.verdict.behaviour import Behaviour, Run
from monitor.detectors.verdict.design import Floats
from monitor.detectors.verdict.evidence.runs import start_of
from monitor.model.evidence import Example, Onset
from monitor.model.records import Experiment, Trace
from monitor.text.wording import clip

_EXAMPLES = 3
_CONSIDERED = 200
_PAIRS = 20_000  # of requests that are compared
_ERRORS = 3
_ERROR_LENGTH = 200
_URL_LENGTH = 2000


def unusual_examples(after: list[Run], surprises: Floats) -> tuple[Example, ...]:
    """Pick the most unusual candidates."""
    order = np.argsort(surprises, kind="stable")[::-1][:_CONSIDERED]
    chosen = [after[i] for i in order if surprises[i] > 0] or [after[i] for i in order]
    return tuple(_example(run) for run in _varied(chosen))


def changed_examples(
    before: list[Run], after: list[Run], degrees: Floats, surprises: Floats, onset: Onset | None
) -> tuple[Example, ...]:
    """Pick candidates from the onset on that show the change, where like requests did not.

    `degrees` says how much of it each run shows, the baseline's first. Of the runs that show it
    alike, the otherwise most ordinary show it best.
    """
    old, new = degrees[: len(before)], np.nan_to_num(degrees[len(before) :], nan=-np.inf)
    usual = -np.inf if np.isnan(old).all() else np.nanmean(old) + 1e-9
    baseline = [run.record for run in before]
    unchanged = {id(run) for run, degree in zip(baseline, old, strict=True) if degree <= usual}
    order = np.lexsort((-surprises, new))[::-1]
    since = [i for i in order if onset is None or after[i].record.started_at >= onset.at]
    showing = [after[i] for i in [i for i in since if new[i] > usual] or since]
    foils: dict[int, list[Experiment]] = {}
    contrast: dict[int, float] = {}
    for run in (considered := showing[: max(_EXAMPLES, _PAIRS // len(before))]):
        like = like_requests(run.record, baseline)
        foils[id(run)] = [each for each in like if id(each) in unchanged]
        contrast[id(run)] = round(len(foils[id(run)]) / len(like), 1)
    ranked = sorted(considered, key=lambda run: -contrast[id(run)])
    chosen = _varied([run for run in ranked if foils[id(run)]] or ranked)
    return tuple(_example(run, nearest(run.record, foils[id(run)])) for run in chosen)


def _varied(ranked: Sequence[Run]) -> list[Run]:
    """Take the first few, and where it can, ones that behaved differently from each other."""
    first: dict[Behaviour, Run] = {}
    for run in ranked:
        first.setdefault(run.behaviour, run)
    return sorted(ranked, key=lambda run: first[run.behaviour] is not run)[:_EXAMPLES]


def _example(run: Run, beside: Experiment | None = None) -> Example:
    record, path = run.record, run.behaviour.path
    url = record.url if len(record.url or "") <= _URL_LENGTH else None
    errors = _errors(record.trace or Trace())
    return Example(
        record.id,
        record.started_at,
        url,
        start_of(path),
        len(path),
        errors,
        beside.id if beside else None,
    )


def _errors(trace: Trace) -> tuple[str, ...]:
    messages = [
        f"{clip(call.tool)}: {call.error_message or call.error_class or 'failed'}"
        for call in trace.tool_calls
        if call.outcome == "error"
    ]
    messages += [error.message or error.error_class or "error" for error in trace.errors]
    return tuple(clip(text, _ERROR_LENGTH) for text in islice(dict.fromkeys(messages), _ERRORS))
