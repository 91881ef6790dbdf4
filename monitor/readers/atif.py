"""Harbor's Agent Trajectory Interchange Format: v1 objects, and v2 lines of either kind."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from monitor.errors import InputError
from monitor.model.records import MAX_COUNT, Outcome, Record, Rejected
from monitor.model.spans import UNNAMED, Rank, total_usage
from monitor.readers import messages, outcomes
from monitor.readers.builder import Builder
from monitor.readers.coerce import (
    Fields,
    count,
    data,
    fields,
    first,
    flag,
    identifier,
    items,
    name,
    stable_hash,
    word,
)
from monitor.readers.context import Context, Documents
from monitor.readers.conversations import Conversation
from monitor.readers.definitions import definitions
from monitor.readers.documents import Document
from monitor.readers.messages import Call, Message, Result
from monitor.readers.naming import claim
from monitor.readers.usage import tokens, usage

_PART_OF_THE_PARENT = ("subagent", "continuation")


def recognises(row: Fields) -> bool:
    if word((row | fields(row.get("meta"))).get("schema_version")).startswith("atif"):
        return True
    return "trajectory_id" in row and row.get("type") in ("trajectory", "step", "event")


def read(found: Documents, context: Context) -> Iterator[Record | Rejected]:
    reader = _Reader(context)
    yield from context.each(found, reader.take)
    yield from reader.finish()
    yield from reader.builder.finish()


@dataclass
class _Trajectory:
    """Of v2, as its lines come."""

    head: Fields = field(default_factory=dict)
    steps: dict[Any, Fields] = field(default_factory=dict)
    actions: dict[str | None, Fields] = field(default_factory=dict)
    has_branched: bool = False

    def add_step(self, key: Any, update: Fields) -> None:
        step = self.steps.setdefault(key, {"actions": {}})
        for action in map(fields, items(update.pop("actions", None))):
            action_id = identifier(action.get("action_id"))
            if action_id is not None and action_id in step["actions"]:
                step["actions"][action_id].update(action)
            else:
                step["actions"][action_id or len(step["actions"])] = action
                self.actions[action_id] = action
        step.update(update)


class _Reader:
    def __init__(self, context: Context) -> None:
        self.context = context
        self.builder = Builder(context)
        self.trajectories: dict[str | None, _Trajectory] = defaultdict(_Trajectory)

    def take(self, document: Document) -> Iterator[Record | Rejected]:
        row = fields(document.value)
        kind = word(row.get("type"))
        if "steps" in row:
            yield from self.builder.records(self._v1(document.value, row))
        elif kind == "meta":
            yield from self.finish()
        elif kind in ("trajectory", "step", "event"):
            trajectory = self.trajectories[identifier(row.get("trajectory_id"))]
            _update(trajectory, fields(row.get("event")) if kind == "event" else row)
        elif not kind:
            raise InputError("not an ATIF trajectory: it has no steps")

    def _v1(self, original: Fields, root: Fields) -> Conversation:
        log = self._conversation(original, root)
        log.keys = (name(root.get("session_id")), name(root.get("trajectory_id")))
        queue = [root]
        for trajectory in queue:
            steps = map(fields, items(trajectory.get("steps")))
            own = [step for step in steps if not flag(step.get("is_copied_context"))]
            self._add(log, trajectory, own, is_sub_agent=trajectory is not root)
            queue += map(fields, items(trajectory.get("subagent_trajectories")))
        if "continued_trajectory_ref" in root:
            self.context.note("an ATIF trajectory goes on in another file, which is its own run")
        return log

    def finish(self) -> Iterator[Record | Rejected]:
        everything, self.trajectories = self.trajectories, defaultdict(_Trajectory)
        reasons = {key: word(each.head.get("parent_reason")) for key, each in everything.items()}
        children = defaultdict(list)
        roots = []
        for key, each in everything.items():
            parent = identifier(each.head.get("parent_trajectory_id"))
            if parent is None or parent not in everything or reasons[key] == "fork":
                roots.append(key)
            elif reasons[key] in _PART_OF_THE_PARENT:
                children[parent].append(key)
            else:
                self.context.note("skipped an ATIF rewind, retry, candidate or compaction")
        for root in roots:
            log = self._conversation(everything[root].head, everything[root].head)
            queue = [root]
            for key in queue:
                own = [
                    step | {"actions": list(step["actions"].values())}
                    for step in everything[key].steps.values()
                    if (origin := identifier(step.get("original_trajectory_id"))) is None
                    or (key == root and reasons.get(origin) == "candidate")
                ]
                self._add(
                    log,
                    everything[key].head,
                    own,
                    is_sub_agent=reasons[key] == "subagent" and key != root,
                )
                queue += children.get(key or "", ())
            log.id = stable_hash(root, log.stamp, messages.system_and_task(log.messages)[1])
            if not any(everything[key].has_branched for key in queue):
                yield from self.builder.records(log)

    def _conversation(self, original: Fields, head: Fields) -> Conversation:
        agent = fields(head.get("agent"))
        return Conversation(
            row=original,
            metadata={"environment": fields(head.get("extra")).get("environment")},
            agent=claim(agent.get("name"), Rank.LOGGED),
            version=claim(agent.get("version"), Rank.LOGGED),
            model=name(agent.get("model_name") or fields(agent.get("model")).get("name")),
            start=self.context.time(head.get("start_time")),
            turns=0,
            success=False if word(head.get("status")) in ("failed", "error") else None,
            tools=definitions(first(agent, "tool_definitions", "tools")),
        )

    def _add(
        self, log: Conversation, head: Fields, steps: list[Fields], *, is_sub_agent: bool
    ) -> None:
        for step in steps:
            log.messages.append(said := _message(step))
            time = self.context.time(first(step, "timestamp", "start_time"))
            log.stamp = log.stamp or (time,)
            log.start = log.start or time
            log.end = self.context.time(step.get("end_time")) or time or log.end
            if said.role == "model":
                calls = count(step.get("llm_call_count"))
                log.turns = min((log.turns or 0) + (1 if calls is None else calls), MAX_COUNT)
                log.model = log.model or name(step.get("model_name"))
        if not is_sub_agent:
            log.own_messages = len(log.messages)
        totals = fields(head.get("final_metrics"))
        used = total_usage(usage(step.get("metrics")) for step in steps) or tokens(
            first(totals, "total_prompt_tokens", "total_input_tokens"),
            first(totals, "total_completion_tokens", "total_output_tokens"),
            totals.get("total_cached_tokens"),
        )
        log.usage = total_usage([log.usage, used])


def _update(trajectory: _Trajectory, update: Fields) -> None:
    if "branch" in update:
        trajectory.has_branched = True
        raise InputError(
            "ATIF branch events are not supported, so this trajectory was left out; "
            "consolidate the events into trajectories first"
        )
    head = fields(update.get("trajectory"))
    agent = fields(trajectory.head.get("agent")) | fields(head.get("agent"))
    trajectory.head |= head | {"agent": agent}
    if step := fields(update.get("step")):
        named = name(update.get("response_id")) or name(step.get("step_id"))
        key = named or (name(update.get("event_id")) or len(trajectory.steps),)
        if key not in trajectory.steps and "timestamp" in update:
            step.setdefault("start_time", update["timestamp"])
        trajectory.add_step(key, step)
    action = fields(update.get("action"))
    if known := trajectory.actions.get(identifier(action.get("action_id")) or ""):
        known.update(action)


def _message(step: Fields) -> Message:
    calls, results = [], []
    for row in map(fields, items(step.get("tool_calls"))):
        tool = name(row.get("function_name")) or UNNAMED
        calls.append(Call(identifier(row.get("tool_call_id")), tool, data(row.get("arguments"))))
    for row in map(fields, items(fields(step.get("observation")).get("results"))):
        call_id = identifier(row.get("source_call_id"))
        extra = (fields(step.get("extra")) if len(calls) == 1 else {}) | fields(row.get("extra"))
        results.append(Result(call_id, messages.content(row.get("content")), _outcome_in(extra)))
    for row in map(fields, items(step.get("actions"))):
        if word(row.get("type")) in ("tool", ""):
            call_id, tool = identifier(row.get("action_id")), name(row.get("name")) or UNNAMED
            calls.append(Call(call_id, tool, data(row.get("arguments"))))
            output = messages.content(row.get("output"))
            results.append(Result(call_id, output, outcomes.of_flag(row.get("errored"))))
    source = {"role": step.get("source"), "content": first(step, "message", "content")}
    said = messages.message(source) or Message("model" if calls else "tool")
    return Message(said.role, said.text, tuple(calls), tuple(results) if calls else ())


def _outcome_in(extra: Fields) -> Outcome:
    """ATIF v1 has no flag, so each writer puts its own among the extras."""
    extra |= fields(first(extra, "tool_result_metadata", "metadata"))
    is_flagged = any(flag(value) for key, value in extra.items() if key.endswith("is_error"))
    has_exited = outcomes.of_exit_code(extra.get("exit_code")) == "error"
    is_failed = is_flagged or has_exited or word(extra.get("status")) in ("error", "failed")
    return "error" if is_failed else "unknown"
