"""Keeps a conversation from replacing one that opened alike but went on otherwise."""

from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec.structs import replace

from monitor.model.records import Experiment, ToolCall, Trace
from monitor.readers.formats import Item
from monitor.store import Store, Transaction
from monitor.store.runs import runs
from monitor.text.hashing import digest_of

# Their runs' ids come from how they open.
FORMATS = ("openai-chat", "openai-responses", "anthropic")
_CHUNK = 100


def in_chunks(items: Iterable[Item]) -> Iterator[list[Item]]:
    remaining = iter(items)
    while chunk := list(islice(remaining, _CHUNK)):
        yield chunk


def kept_apart(store: Store, items: Iterable[Item]) -> Iterator[Item]:
    for chunk in in_chunks(items):
        found = [item for item in chunk if type(item) is Experiment]
        with store.read() as tx:
            stored = {
                (agent, run.id): run
                for agent in {run.agent_name for run in found}
                for run in runs.each_of(tx, agent, [run.id for run in found])
            }
            for index, run in enumerate(chunk):
                if type(run) is Experiment:
                    held = stored.get((run.agent_name, run.id))
                    if held and not _agree(held, run):
                        chunk[index] = replace(run, id=place_of(tx, run))
        yield from chunk


def place_of(tx: Transaction, run: Experiment) -> str:
    """The id under which it is stored, or else a free one. Each takes in one more of its calls."""
    tools = _tools(run)
    ids, mark = [run.id], ""
    for tool in tools:
        mark = digest_of(mark, tool, size=4)
        ids.append(f"{run.id}~{mark}")
    stored = {each.id: each for each in runs.each_of(tx, run.agent_name, ids)}
    own = (each for each in ids if each in stored and _agree(stored[each], run))
    return next(own, None) or next((each for each in ids if each not in stored), ids[-1])


def outline(run: Experiment) -> Experiment:
    """Enough of it to find it in the store."""
    trace = Trace(tool_calls=tuple(map(ToolCall, _tools(run))))
    return Experiment(
        id=run.id, agent_name=run.agent_name, started_at=run.started_at, trajectory=trace
    )


def _agree(one: Experiment, other: Experiment) -> bool:
    return all(a == b for a, b in zip(_tools(one), _tools(other), strict=False))


def _tools(run: Experiment) -> list[str]:
    return [call.tool for call in run.trajectory.tool_calls] if run.trajectory else []
