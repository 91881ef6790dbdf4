"""Simulated logs, made as streams."""

import json
import random
from itertools import islice
from pathlib import Path
from uuid import UUID

from tests import spans
from tests.builders import day

TOOLS = ["search", "read", "write", "check", "plan", "send", "lookup", "compute"]
WORDS = "the order was shipped to a customer who asked for two more items in March".split()  # noqa: SIM905
SPANS_A_REQUEST = 512  # the default of OpenTelemetry's exporters


def run_records(count, *, agents=10, start=0, end=7, broken=None):
    """Native runs of about five calls each, in time order."""
    rng = random.Random(f"{count} {start}")
    for i in range(count):
        tools = rng.choices(TOOLS, weights=range(8, 0, -1), k=rng.randint(1, 9))
        calls = [
            {
                "tool": tool,
                "outcome": "error" if tool == broken or rng.random() < 0.04 else "success",
            }
            for tool in tools
        ]
        yield {
            "id": f"run-{start:04}-{i:08}",
            "agentName": f"agent-{i % agents:04}",
            "promptVersion": "v1",
            "startedAt": day(start + (end - start) * i / count).isoformat(),
            "model": "simulated",
            "metrics": {
                "qualityScore": round(rng.random(), 2),
                "durationMs": rng.randint(1, 10**5),
            },
            "trajectory": {
                "version": 1,
                "turnCount": len(calls) + 1,
                "toolCalls": calls,
                "errors": [],
            },
        }


def with_random_ids(runs):
    rng = random.Random(0)
    return (run | {"id": str(UUID(int=rng.getrandbits(128)))} for run in runs)


def without_ids(runs):
    return ({key: value for key, value in run.items() if key != "id"} for run in runs)


def with_content(runs):
    rng = random.Random(0)
    for run in runs:
        for call in run["trajectory"]["toolCalls"]:
            call["args"], call["resultSummary"] = _content(rng)
        yield run


def _content(rng):
    """A call's arguments, and a result of about 200 characters."""
    arguments = {"text": " ".join(rng.choices(WORDS, k=5)), "limit": rng.randint(1, 50)}
    return arguments, " ".join(rng.choices(WORDS, k=40))


def lifelike(runs):
    """Give runs a request, an answer, and results in JSON.

    One result in thirty is long enough to be cut, and one call in fifty holds a secret.
    """
    rng = random.Random(0)

    def words(count):
        return " ".join(rng.choices(WORDS, k=count))

    for run in runs:
        for call in run["trajectory"]["toolCalls"]:
            rows = [
                {"id": rng.getrandbits(24), "date": "2026-01-05", "note": words(8)}
                for _ in range(30 if rng.random() < 1 / 30 else rng.randint(0, 4))
            ]
            call["args"], call["resultSummary"] = _content(rng)[0], json.dumps({"rows": rows})
            if rng.random() < 1 / 50:
                call["args"]["headers"] = {"Authorization": f"Bearer {rng.getrandbits(128):x}"}
        points = "".join(f"\n- **{words(2)}**: {words(9)}" for _ in range(rng.randint(0, 6)))
        yield run | {"task": f"{words(25)}?", "output": f"Here’s {words(20)}:\n{points}"}


def span_requests(traces, *, with_messages=False):
    """OTLP JSON with arguments and results. A trace may straddle two requests.

    `with_messages` logs the whole conversation so far on each model span, as most tracers do.
    """
    remaining = _spans(traces, with_messages)
    while part := list(islice(remaining, SPANS_A_REQUEST)):
        yield spans.batch(*part)


def _spans(traces, with_messages):
    rng = random.Random(0)
    for i, run in enumerate(run_records(traces)):
        trace = rng.getrandbits(128)
        made, history = [], [_message("user", type="text", content=f"{' '.join(WORDS)} {i}")]
        for number, call in enumerate(run["trajectory"]["toolCalls"], 1):
            tool, (args, result), call_id = call["tool"], _content(rng), f"call-{number}"
            said, failed = {"gen_ai_request_model": "simulated"}, call["outcome"] == "error"
            if with_messages:
                asks = _message(
                    "assistant", type="tool_call", id=call_id, name=tool, arguments=args
                )
                said["gen_ai_input_messages"] = json.dumps(history)
                said["gen_ai_output_messages"] = json.dumps([asks])
                reply = _message("tool", type="tool_call_response", id=call_id, response=result)
                history += asks, reply
            made += [
                spans.span(2 * number - 1, "chat", trace=trace, **said),
                spans.tool(2 * number, tool, args, result, trace=trace, failed=failed),
            ]
        for span in (*made, spans.root(run["agentName"], trace=trace)):
            times = ("startTimeUnixNano", "endTimeUnixNano")
            yield span | {key: str(int(span[key]) + i * 10**9) for key in times}


def _message(role, **part):
    return {"role": role, "parts": [part]}


def event_records(count, *, start=0, end=7):
    """Recalls and searches in sessions of ten. One session in fifty is stuck."""
    for i in range(count):
        session = i // 10
        answer = 0 if session % 50 == 0 else i
        event = {
            "agentName": f"agent-{session % 7:04}",
            "sessionId": f"session-{start}-{session}",
            "ts": day(start + (end - start) * i / count).isoformat(),
            "query": f"question number{i}",
        }
        if i % 2:
            yield event | {"type": "recall", "topMemoryId": f"memory-{answer}"}
        else:
            hits = [
                {"url": f"https://example.com/{answer}/{n}", "title": "question"} for n in range(3)
            ]
            yield event | {"type": "search", "engine": "web", "hits": hits}


def write(name, *streams):
    with Path(name).open("w") as file:
        for records in streams:
            file.writelines(json.dumps(record) + "\n" for record in records)
    return name


def as_of(days):
    return "--as-of", day(days).isoformat()
