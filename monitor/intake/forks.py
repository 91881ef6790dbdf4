"""Finds what a forked session has copied from its parent, whichever of them is read first."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations

from monitor.intake.span_tree import order
from monitor.model.spans import Span, merge
from monitor.store import Transaction
from monitor.store.runs import traces


def copies(tx: Transaction, arrived: Mapping[str, Sequence[Span]]) -> Iterator[tuple[str, Span]]:
    """Yield updates that mark spans as copies, each with the id of the list that revealed it."""
    lists = [
        trace_id for trace_id, spans in arrived.items() if spans and spans[0].kind == "session"
    ]
    for list_id, listed in _spans(tx, lists, arrived).items():
        if len(listed) > 1:
            sessions = _spans(tx, [span.span_id for span in listed], arrived)
            for one, other in combinations(sorted(sessions), 2):
                for copy in _split(sessions[one], sessions[other]):
                    yield list_id, Span(copy.trace_id, copy.span_id, start=copy.start, is_copy=True)


def _spans(
    tx: Transaction, trace_ids: Sequence[str], arrived: Mapping[str, Sequence[Span]]
) -> dict[str, list[Span]]:
    """List each trace's spans, stored and new, in order and without those known to be copies."""
    stored, found = traces.load(tx, trace_ids), {}
    for trace_id in trace_ids:
        kept = stored[trace_id].spans if trace_id in stored else {}
        spans = {name: each.span for name, each in kept.items()}
        for span in arrived.get(trace_id, ()):
            spans[span.span_id] = merge(spans.get(span.span_id, span), span)
        found[trace_id] = sorted((span for span in spans.values() if not span.is_copy), key=order)
    return found


def _split(one: list[Span], other: list[Span]) -> list[Span]:
    """Take the beginning that two sessions share out of the fork, and return it.

    Neither says which is the fork. The parent is the one that ended there, or else went on first.
    """
    shared = {span.span_id for span in one} & {span.span_id for span in other}
    if not shared:
        return []

    def length_of_copy(spans: list[Span]) -> int:
        return max(at for at, span in enumerate(spans) if span.span_id in shared) + 1

    def went_on_at(spans: list[Span]) -> int:
        own = spans[length_of_copy(spans) :]
        return (own[0].start or 0) if own else -1

    fork = one if went_on_at(one) > went_on_at(other) else other
    copied = fork[: length_of_copy(fork)]
    del fork[: len(copied)]
    return copied
