"""Corrects what a file has put into the store, when it is read again with other settings.

The file is first read as it was before, which tells what is its own. So a run of another file is
never taken for it just because their ids are equal.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime
from functools import lru_cache
from itertools import islice

from msgspec.structs import replace

from monitor.config.settings import ReadingConfig
from monitor.intake import corrections, identity
from monitor.model.records import Experiment, PromptVersion, Rejected
from monitor.model.spans import Span
from monitor.readers.conversations import stem
from monitor.readers.formats import Item
from monitor.sources.protocol import Part
from monitor.store import Store, Transaction
from monitor.store.audits import events
from monitor.store.runs import runs


@lru_cache
def reading_of(settings: ReadingConfig) -> ReadingConfig:
    """Strip a source's settings down to those that say how to read."""
    return ReadingConfig(**{key: getattr(settings, key) for key in ReadingConfig.__struct_fields__})


class Correction:
    def __init__(self, store: Store, before: Part, assumed_time: datetime) -> None:
        self._store, self._assumed_time = store, assumed_time
        self._has_derived_ids = before.format in identity.FORMATS_WITH_DERIVED_IDS
        self._runs: defaultdict[str, list[Experiment]] = defaultdict(list)  # by their ids' stems
        # Records without an id have keys that change with their agent.
        self._keyed: set[tuple[bool, str, str]] = set()
        self._stripped: set[tuple[str, str]] = set()
        self._rejected = 0  # how many more than before
        with closing(identity.ContentKeys()) as keys:
            for item in before.items:
                self._rejected -= type(item) is Rejected and not item.unfinished
                if key := _content_key(item, keys):
                    self._keyed.add(key)
                elif type(item) is Experiment:
                    self._runs[stem(item.id)].append(identity.outline(item))

    def applied(self, items: Iterable[Item]) -> Iterator[Item]:
        """Pass the new reading on, each item once the store is ready to be corrected by it."""
        with closing(identity.ContentKeys()) as keys:
            remaining = iter(items)
            while chunk := list(islice(remaining, 100)):
                spans = defaultdict(set)
                with self._store.write() as tx:
                    for item in chunk:
                        self._rejected += type(item) is Rejected and not item.unfinished
                        if key := _content_key(item, keys):
                            self._keyed.discard(key)
                        elif type(item) is Experiment:
                            self._move(tx, item)
                        elif type(item) is Span and _id(item) not in self._stripped:
                            self._stripped.add(_id(item))
                            spans[item.trace_id].add(item.span_id)
                    corrections.strip_spans(tx, spans)
                yield from chunk

    def finish(self) -> None:
        """Remove what has been stored anew under another key, unless some of it was rejected."""
        with self._store.write() as tx:
            for is_run, agent, key in self._keyed if self._rejected <= 0 else ():
                (corrections.remove_run if is_run else events.remove)(tx, agent, key)

    def _move(self, tx: Transaction, run: Experiment) -> None:
        earlier = self._runs.get(stem(run.id))
        if not earlier:
            return
        was = next((each for each in earlier if each.agent_name == run.agent_name), earlier[0])
        earlier.remove(was)
        if self._has_derived_ids:
            was, run = (replace(each, id=identity.place_of(tx, each)) for each in (was, run))
        stored = runs.get(tx, was.agent_name, was.id)
        # At another time, it is from what the file held before it was written anew.
        if stored and was.started_at in (stored.started_at, self._assumed_time):
            corrections.move(tx, stored, run)


def _id(span: Span) -> tuple[str, str]:
    return span.trace_id, span.span_id


def _content_key(item: Item, keys: identity.ContentKeys) -> tuple[bool, str, str] | None:
    """For a record without an id, return whether it is a run, its agent and its key."""
    if isinstance(item, Span | Rejected | PromptVersion):
        return None
    if isinstance(item, Experiment):
        return None if item.id else (True, item.agent_name, keys.key(item))
    return False, item.agent_name, keys.key(item)
