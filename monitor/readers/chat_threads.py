"""Joins logged requests into conversations.

Requests repeat the history, so one that begins with all of another continues it.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, field

from monitor.model.spans import is_random, total_usage
from monitor.readers.conversations import Conversation

# How far apart two requests of one conversation may be in a file.
MAX_OPEN_CONVERSATIONS = 10_000
MAX_OPEN_CHARACTERS = 2**27


@dataclass(eq=False)
class Thread:
    """A conversation that a later request may continue."""

    log: Conversation
    size: int  # in characters
    prefixes: list[int] = field(default_factory=list)
    responses: list[str] = field(default_factory=list)

    @property
    def tip(self) -> int:
        """The hash of all its messages."""
        return self.prefixes[-1] if self.prefixes else 0


class Threads:
    def __init__(self) -> None:
        self.open: deque[Thread] = deque()
        self.size = 0
        self.tips: dict[int, list[Thread]] = {}
        self.passed: dict[int, Thread] = {}  # points within a thread whose request may yet come
        self.responses: dict[str, Thread] = {}

    def has_response(self, response_id: str | None, log: Conversation) -> bool:
        """Whether a thread has this response already, after the same history."""
        if (known := self.responses.get(response_id or "")) is None:
            return False
        prefixes = _prefix_hashes(log)
        return prefixes[-1:] == _prefix_hashes(known.log)[len(prefixes) - 1 :][:1]

    def closed(self, *, everything: bool) -> Iterator[Thread]:
        """Close and yield the oldest threads while too many are open, or else all."""
        while self.open and (
            everything or len(self.open) > MAX_OPEN_CONVERSATIONS or self.size > MAX_OPEN_CHARACTERS
        ):
            thread = self.open.popleft()
            self.size -= thread.size
            self._forget_tip(thread)
            for prefix in thread.prefixes:
                if self.passed.get(prefix) is thread:
                    del self.passed[prefix]
            for response_id in thread.responses:
                self.responses.pop(response_id, None)
            yield thread

    def join(
        self, log: Conversation, size: int, before: Thread | None, response_id: str | None
    ) -> Thread:
        """Add a request to its thread, or open one. `before` has the history that it leaves out."""
        if before is not None:
            log.messages = before.log.messages + log.messages
            for key in ("keys", "row_id", "is_named", "setting"):
                setattr(log, key, getattr(before.log, key))
            size += before.size
            if not any(before.log.stamp) and all(m.role != "model" for m in before.log.messages):
                before.log.stamp = log.stamp
        prefixes = _prefix_hashes(log)
        continued = (
            self.tips[prefix][0] for prefix in reversed(prefixes[:-1]) if prefix in self.tips
        )
        thread = before or next(continued, None) or self._failed_at(prefixes[-1:])
        if thread is None and prefixes and (thread := self.passed.pop(prefixes[-1], None)):
            absorb(thread.log, log)  # an earlier request, logged later
        else:
            if thread is None:
                self.open.append(thread := Thread(log, 0))
            else:
                self._forget_tip(thread)
                absorb(thread.log, log)
                thread.log.messages, thread.log.line = log.messages, log.line
                thread.log.text = log.text
                if thread.log.errors:  # its last request says whether it got over them
                    thread.log.success = log.success
            self.passed |= dict.fromkeys(prefixes[len(thread.prefixes) : -1], thread)
            self.size += size - thread.size
            thread.prefixes, thread.size = prefixes, size
            self.tips.setdefault(thread.tip, []).append(thread)
        if response_id:
            self.responses[response_id] = thread
            thread.responses.append(response_id)
        return thread

    def _failed_at(self, tips: list[int]) -> Thread | None:
        """Find the conversation whose last request failed, and is now being sent again."""
        threads = (thread for tip in tips for thread in self.tips.get(tip, ()))
        return next((each for each in threads if each.log.errors and not each.log.success), None)

    def _forget_tip(self, thread: Thread) -> None:
        if thread in (threads := self.tips.get(thread.tip, [])):
            threads.remove(thread)
            if not threads:
                del self.tips[thread.tip]


def _prefix_hashes(log: Conversation) -> list[int]:
    """Hash each prefix of the conversation, leaving out what a later request may not repeat.

    Agent, version and system prompt count too, until a random call id proves it one conversation.
    """
    prefix, prefixes = hash((log.keys, log.is_named and log.row_id)), []
    setting = hash(log.setting)
    for said in log.messages:
        if any(is_random(call.id) for call in said.calls):
            setting = 0
        if said.role != "system":
            for part in (
                *([(said.role, said.text.strip())] if said.text else ()),
                *((call.id, call.tool) for call in said.calls),
                *((result.id,) for result in said.results),
            ):
                prefix = hash((prefix, part))
                prefixes.append(prefix ^ setting)
    return prefixes


def absorb(log: Conversation, other: Conversation) -> None:
    """Add another request's tokens, times, tools and settings to its conversation."""
    log.usage = total_usage([log.usage, other.usage])
    log.errors += other.errors
    times = [time for time in (log.start, log.end, other.start) if time]
    log.start, log.end = min(times, default=None), max(times, default=None)
    log.tools = tuple({tool.name: tool for tool in (*log.tools, *other.tools)}.values())
    for key in ("agent", "version", "system", "model", "session_id", "success", "metrics"):
        if getattr(log, key) is None:
            setattr(log, key, getattr(other, key))
