"""The spans of one trace as a tree, and which of them are the model's turns."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from monitor.model.spans import UNNAMED, Kind, Span, merge
from monitor.privacy.redact import is_whole

TOOLS = ("tool", "mcp")


def order(span: Span) -> tuple[int, int, str]:
    return span.start or 0, span.position, span.span_id


class Tree:
    """A span whose parent is missing is a root, and so is the first span of a cycle."""

    def __init__(self, spans: Iterable[Span]) -> None:
        by_id: dict[str, Span] = {}
        for span in spans:
            known = by_id.get(span.span_id)
            by_id[span.span_id] = span if known is None else merge(known, span)
        self.spans = sorted([span for span in by_id.values() if not span.is_copy], key=order)
        self.parent: dict[str, Span] = {}
        self.children: defaultdict[str | None, list[Span]] = defaultdict(list)
        self.depth: dict[str, int] = {}  # parents come before their children
        self.within_tool: set[str] = set()
        self.kinds: set[Kind | None] = set()
        self.models: list[Span] = []
        roots = []
        for span in self.spans:
            self.children[span.parent_id].append(span)
            self.kinds.add(span.kind)
            if span.kind == "model":
                self.models.append(span)
            if span.parent_id not in by_id:
                roots.append(span)
        for root in roots + self.spans:
            if root.span_id not in self.depth:
                self._descend(root)
        self.turns = self.model_calls(self.models)
        self._turn_starts = [(turn.start or 0, turn.position) for turn in self.turns]

    def _descend(self, root: Span) -> None:
        # One that has lost its parent is further in than one that never had any.
        self.depth[root.span_id] = 0 if root.parent_id is None else 1
        queue = [root]
        for parent in queue:
            depth = self.depth[parent.span_id] + 1
            is_within_tool = parent.kind in TOOLS or parent.span_id in self.within_tool
            for child in self.children.get(parent.span_id, ()):
                if child.span_id not in self.depth:
                    self.depth[child.span_id], self.parent[child.span_id] = depth, parent
                    if is_within_tool:
                        self.within_tool.add(child.span_id)
                    if child.span_id in self.children:
                        queue.append(child)

    def ancestors(self, span: Span) -> Iterator[Span]:
        while parent := self.parent.get(span.span_id):
            yield (span := parent)

    def above(self, spans: Iterable[Span], *, across_tools: bool) -> set[str]:
        """Collect the ids of all ancestors of these spans."""
        found: set[str] = set()
        for span in spans:
            ancestor = self.parent.get(span.span_id)
            while ancestor and ancestor.span_id not in found:
                if ancestor.kind in TOOLS and not across_tools:
                    break
                found.add(ancestor.span_id)
                ancestor = self.parent.get(ancestor.span_id)
        return found

    def innermost(self, spans: list[Span], *, across_tools: bool) -> list[Span]:
        """Keep the spans that have none of the others below them."""
        above = self.above(spans, across_tools=across_tools)
        return [span for span in spans if span.span_id not in above]

    def model_calls(self, spans: list[Span]) -> list[Span]:
        """Keep one span for each call of a model, however many wrappers and loggers saw it."""
        calls = []
        by_response: dict[str | None, Span] = {}
        for span in self.innermost(spans, across_tools=False):
            earlier = by_response.get(span.response_id) if span.response_id else None
            if earlier is None or _replies_differ(earlier, span):
                by_response[span.response_id] = span
                calls.append(span)
        repeats = {second.span_id for _, second in twins(calls, _is_same_model_call)}
        return [span for span in calls if span.span_id not in repeats] if repeats else calls

    def turn_of(self, span: Span) -> int:
        """Count the turns that had begun when a span did."""
        return bisect_right(self._turn_starts, (span.start or 0, span.position))


def twins(spans: list[Span], is_same: Callable[[Span, Span], bool]) -> Iterator[tuple[Span, Span]]:
    """Pair the spans that two instrumentors made of one call: they run at much the same time.

    Spans of one instrumentor are never twins, however alike: those are calls made in parallel.
    """
    if len({span.emitter for span in spans}) < 2:
        return
    running: list[tuple[Span, set[int | None]]] = []
    for span in spans:
        if span.start is None or span.end is None:
            continue
        running = [each for each in running if (each[0].end or 0) > span.start]
        for first, emitters in running:
            is_together = 2 * (first.end or 0) > span.start + span.end or span.start == first.start
            if is_together and span.emitter not in emitters and is_same(first, span):
                emitters.add(span.emitter)
                yield first, span
                break
        else:
            running.append((span, {span.emitter}))


def _replies_differ(first: Span, second: Span) -> bool:
    """Whether one followed the other and said something else, as some servers repeat an id."""
    replies = [(span.call_ids, span.output is None) for span in (first, second)]
    follows = (first.end or 0) <= (second.start or 0)
    return follows and ((), True) not in replies and replies[0] != replies[1]


def _is_same_model_call(one: Span, other: Span) -> bool:
    shorter, longer = sorted((one.model or "", other.model or ""), key=len)
    if (one.response_id and other.response_id) or shorter not in longer:
        return False
    if one.usage and other.usage:
        return len({(u.input_tokens, u.output_tokens) for u in (one.usage, other.usage)}) == 1
    # Some instrumentors count no tokens for a streamed reply.
    if one.output and is_whole(one.output):
        return one.output == other.output
    return bool(asked := _calls_asked(one)) and asked == _calls_asked(other)


def _calls_asked(span: Span) -> list[tuple[str, str]]:
    calls = zip(span.calls, span.call_ids, strict=True)
    return [(call.tool, call_id) for call, call_id in calls if call_id and call.tool != UNNAMED]
