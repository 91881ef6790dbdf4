"""Makes a run of a list of messages, for every format that logs one."""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator, Sequence
from itertools import dropwhile, pairwise

from msgspec.structs import replace

from monitor.model.records import (
    MAX_REJECTED_TEXT,
    UNVERSIONED,
    Experiment,
    Record,
    Rejected,
    ToolCall,
    Tools,
    Trace,
)
from monitor.model.spans import (
    DEFAULT_AGENT,
    FORMERLY,
    READER_VERSION,
    assumptions,
    from_nanos,
    strongest,
)
from monitor.readers.context import Context
from monitor.readers.conversations import Conversation, as_first_read, run_id
from monitor.readers.messages import Call, Message, Result, system_and_task
from monitor.readers.naming import environment_in, hashed_prompt, version_in

_STEADY = 20  # conversations for each change of the tools
_MAX_LISTINGS = 200  # held back at a time


class Builder:
    """Builds the runs of one file's conversations, which must come in the order of their starts."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self.openings: Counter[str] = Counter()
        self.former_openings: Counter[str] = Counter()
        self.listings: defaultdict[str, list[Tools]] = defaultdict(list)  # each agent's changes
        self.offers: Counter[str] = Counter()

    def records(self, log: Conversation) -> Iterator[Record | Rejected]:
        context = self.context
        if not (log.id or log.errors or any(said.role == "model" for said in log.messages)):
            context.note("a conversation has no reply yet, so it is no run")  # nor has it its id
            return
        calls, turns = self._calls(log.messages)
        if cause := _why_unreadable(log.messages, calls):
            yield Rejected(context.source, log.line, cause, log.text[:MAX_REJECTED_TEXT])
            return
        system, task = system_and_task(log.messages)
        system = log.system or system
        agent = context.agent(log.row, log.agent)
        version = context.version(log.row, log.version, version_in(log.metadata), system=system)
        start = context.chosen_time(log.row) or log.start
        for note in assumptions(agent, version, timed=start is not None):
            context.note(note)
        run = Experiment(
            id=log.id or self._derived_id(log, system),
            agent_name=agent.name if agent else DEFAULT_AGENT,
            prompt_version=version.name if version else UNVERSIONED,
            started_at=from_nanos(start or context.default_time),
            completed_at=from_nanos(log.end) if start and log.end and log.end > start else None,
            task=log.task or task,
            task_type=context.task_type(log.row),
            output=_answer(log.messages[: log.own_messages]),
            environment=environment_in(log.metadata),
            labels=(log.labels or {}) | (context.labels(log.row) or {}) or None,
            model=log.model,
            session_id=log.session_id,
            success=log.success,
            metrics=log.metrics,
            trajectory=Trace(
                turn_count=turns if log.turns is None else log.turns,
                tool_calls=calls,
                errors=log.errors,
                token_usage=log.usage,
                reader_version=READER_VERSION,
            ),
        )
        yield run
        if log.tools:
            own = self.listings[run.agent_name]
            self.offers[run.agent_name] += 1
            if not own or own[-1].tools != log.tools:
                own.append(Tools(agent_name=run.agent_name, ts=run.started_at, tools=log.tools))
            if len(own) >= _MAX_LISTINGS:
                yield from self.finish()

    def _derived_id(self, log: Conversation, system: str | None) -> str:
        """Ids are stored, so they are made of a prompt's whole text, dates and all."""
        context = self.context
        version = context.version(log.row, log.version)
        if system and context.wants_system_prompt:
            version = strongest(version, hashed_prompt(system))
        named = version.name if version and version != log.version else None
        from_settings = named, context.chosen_time(log.row)
        own = run_id(log, system, from_settings, self.openings)
        if not any(said.first_read for said in log.messages):
            return own
        former = run_id(as_first_read(log), system, from_settings, self.former_openings)
        return own if former == own else f"{own}{FORMERLY}{former}"

    def finish(self) -> Iterator[Tools]:
        """Yield the tool listings, as partial if they change so often that requests pick them."""
        for agent, own in self.listings.items():
            names = ({tool.name for tool in each.tools} for each in own)
            changes = sum(before != after for before, after in pairwise(names))
            varies = changes > 1 and changes * _STEADY > self.offers[agent]
            yield from (replace(each, partial=varies) for each in own)
        self.listings.clear()
        self.offers.clear()

    def _calls(self, messages: Sequence[Message]) -> tuple[tuple[ToolCall, ...], int]:
        asked: list[tuple[Call, int]] = []
        answers: dict[int, Result] = {}
        waiting: dict[str | None, deque[int]] = defaultdict(deque)
        turn, in_stretch = 0, False
        for message in messages:
            is_model = message.role == "model"
            if is_model and not (in_stretch and message.is_item):
                turn += 1
                # Ids may be used again, and then a result answers the newer call.
                for call in message.calls:
                    waiting.pop(call.id, None)
            in_stretch = is_model
            for call in message.calls:
                waiting[call.id].append(len(asked))
                asked.append((call, turn))
            for result in message.results:
                if queue := waiting.get(result.id):
                    answers[queue.popleft()] = result
                elif result.id is None:
                    unanswered = (
                        at
                        for at in range(len(asked) - 1, -1, -1)
                        if asked[at][1] == turn and at not in answers
                    )
                    answers.setdefault(min(unanswered, default=-1), result)
        calls = []
        for index, (call, made_in) in enumerate(asked):
            made = self.context.answered(call, answers.get(index) or Result(None, None))
            calls.append(replace(made, turn=made_in))
        return tuple(calls), turn


def _answer(messages: Sequence[Message]) -> str | None:
    """Find what the model said last, unless it then called a tool."""
    last = next((m for m in reversed(messages) if m.role == "model" and (m.text or m.calls)), None)
    is_answer = last and (last.results or not last.calls)  # hosted tools answer in place
    return last.text if last and is_answer else None


def _why_unreadable(messages: Sequence[Message], calls: Sequence[ToolCall]) -> str | None:
    """Say why a conversation's calls cannot be read. It must not pass for one without calls."""
    if unread := next((each.unread for each in messages if each.unread), None):
        return f"its tool calls cannot be read: a message has {unread[:40]!a} in an unknown form"
    replied = dropwhile(lambda each: each.role != "model", messages)
    if not calls and any(each.results for each in replied):
        return "its tool calls cannot be read: it has results, but no call in a known form"
    return None
