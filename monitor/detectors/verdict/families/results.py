"""Results of calls that did not fail: empty, of a new kind or form, far larger or smaller."""

from collections.abc import Iterator

from monitor.detectors.verdict.behaviour import Run
from monitor.detectors.verdict.contrast import Signal, Table
from monitor.detectors.verdict.families import tags
from monitor.detectors.verdict.families.tags import Seen
from monitor.detectors.verdict.family import Described, Family
from monitor.detectors.verdict.sides import Sides
from monitor.text.wording import clip, quoted

_LEAST_RATIO = 2  # of sizes


def _tabulate(runs: list[Run]) -> dict[str, Table]:
    cut = tags.often_cut(runs, lambda shape: shape.cut_result)
    seen = [[each for each in _observe(run) if each.place[0] not in cut] for run in runs]
    tables = tags.tabulate(seen, _LEAST_RATIO)
    # One tool's forms have nothing in common with another's.
    pooled = tables["pooled tags"]
    keep = [i for i, (kind, _, _) in enumerate(pooled.features) if kind != "form"]
    tables["pooled tags"] = Table([pooled.features[i] for i in keep], pooled.values[:, keep])
    return tables


def _observe(run: Run) -> Iterator[Seen]:
    """The form of plain text is its wording, and so a value: only that of JSON is compared."""
    for call, shape in tags.shaped_calls(run):
        has_failed = call.outcome == "error" and run.behaviour.failed
        if (result := shape.result) is None or shape.cut_result or has_failed:
            continue
        if result.empty:
            yield Seen((call.tool, ""), ("empty",))
        elif result.kind in ("list", "object"):
            yield Seen((call.tool, ""), (result.kind, f"form:{result.form}"), result.size)
        else:
            yield Seen((call.tool, ""), (result.kind,), result.size)


def _describe(signal: Signal, sides: Sides) -> Described:
    def seen(run: Run) -> list[Seen]:
        return [each for each in _observe(run) if signal.tool in ("", each.place[0])]

    results = f"the results of {quoted(signal.tool)}" if signal.tool else "tool results"
    title = f"{clip(signal.tool) or 'tool'} results changed"
    if signal.kind == tags.SIZE:
        text = f"the median length of {results} is {tags.FIGURE}"
    elif signal.kind in tags.KINDS:
        text = f"{tags.FIGURE} of {results} {tags.KINDS[signal.kind]}"
    else:
        which = "another set of" if signal.z > 0 else "their usual"
        text = f"{tags.FIGURE} of {results} have {which} keys"
    return tags.describe("results", signal, sides, seen, title, text)


FAMILY = Family(0.4, tags.has_shapes, _tabulate, tags.statistics, _describe, tags.core)
