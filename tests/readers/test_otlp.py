import base64
import copy
import gzip
import json
import random

import pytest
from google.protobuf.json_format import ParseDict
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from monitor.config.reading import ReadOptions
from monitor.errors import InputError
from monitor.readers.otlp import read_request
from tests.logs import SCHEMA, at, lines, read, read_files
from tests.readers import samples
from tests.readers.samples import (
    AGENT,
    CHAT,
    SAMPLES,
    TOOL,
    TRACE,
    flat,
    in_a_run,
    pairs,
    request,
    span,
)


def in_base64(document):
    document = copy.deepcopy(document)
    for each in document["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for key in ("traceId", "spanId", "parentSpanId"):
            each[key] = base64.b64encode(bytes.fromhex(each[key])).decode()
    return document


def binary(document):
    return ParseDict(in_base64(document), ExportTraceServiceRequest()).SerializeToString()


BODIES = [binary(each) for each in SAMPLES["otlp"]]


@pytest.mark.parametrize(
    "content",
    [
        b"".join(BODIES),
        gzip.compress(b"".join(BODIES)),
        b"".join(len(body).to_bytes(4) + body for body in BODIES),
        lines(*map(in_base64, SAMPLES["otlp"])),
        lines(*SAMPLES["otlp"] * 2, {"resourceLogs": [{}]}).replace(
            TRACE.encode(), TRACE.upper().encode()
        ),
        lines(*SAMPLES["otlp"])
        .replace(b"resourceSpans", b"batches")
        .replace(b"scopeSpans", b"instrumentationLibrarySpans")
        .replace(b'"code": 1', b'"code": "STATUS_CODE_OK"'),
    ],
    ids=["protobuf", "gzip", "framed", "base64", "repeated", "tempo"],
)
def test_every_encoding_gives_the_same_run(content):
    assert read_files(content).run == read(*SAMPLES["otlp"]).run
    assert read_files(content).run.id == TRACE


def test_damaged_protobuf_keeps_what_is_sound():
    done = read_files(b"".join(BODIES)[:-9])
    assert (len(done.spans), len(done.rejected)) == (2, 1)
    rng = random.Random(0)
    for _ in range(300):
        body = bytearray(b"".join(BODIES))
        body[rng.randrange(len(body))] = rng.randrange(256)
        done = read_files(bytes(body), format="otlp")
        assert done.spans or done.rejected


@pytest.mark.parametrize("protobuf", [False, True])
def test_a_request_counts_the_spans_that_it_refuses(protobuf):
    document = request(span(1, None, TOOL), span(2, 1, traceId=""))
    body = binary(document) if protobuf else lines(document)
    spans, refused, message = read_request(body, protobuf=protobuf, options=ReadOptions())
    assert (len(spans), refused, "trace id" in message) == (1, 1, True)
    empty = b"" if protobuf else b"{}"
    assert read_request(empty, protobuf=protobuf, options=ReadOptions()) == ([], 0, "")
    with pytest.raises(InputError, match="OTLP"):
        read_request(body[:-5], protobuf=protobuf, options=ReadOptions())


@pytest.mark.parametrize(
    ("attributes", "more", "outcome"),
    [
        ({}, {"status": {}}, "unknown"),
        ({}, {"status": {"code": 1}}, "success"),
        ({}, {"status": {"code": 2}}, "error"),
        ({"error.type": "Timeout"}, {}, "error"),
        ({"gen_ai.tool.status": "error"}, {"status": {"code": 1}}, "error"),
        ({}, {"events": [{"name": "exception"}]}, "error"),
    ],
)
def test_outcomes(attributes, more, outcome):
    assert read(in_a_run(span(2, 1, TOOL | attributes, **more))).calls == [("search", outcome)]


@pytest.mark.parametrize(
    ("attributes", "name"),
    [
        ({"openinference.span.kind": "TOOL", "tool.name": "search"}, "x"),
        ({"traceloop.span.kind": "tool"}, "search.tool"),
        ({"gen_ai.operation.name": "execute_tool"}, "execute_tool search"),
        ({"gen_ai.tool.name": "search"}, "x"),
    ],
)
def test_tool_spans_of_each_dialect(attributes, name):
    assert read(in_a_run(span(2, 1, attributes, name=name))).calls == [("search", "unknown")]


@pytest.mark.parametrize(
    ("kind", "key"),
    [
        (
            {"openinference.span.kind": "LLM"},
            "llm.{}put_messages.0.message.tool_calls.{}.tool_call.function.name",
        ),
        ({"llm.request.type": "chat"}, "gen_ai.{}.0.tool_calls.{}.name"),
    ],
)
def test_requested_calls_sort_by_number_and_history_is_not_counted(kind, key):
    sent, got = ("in", "out") if key.startswith("llm") else ("prompt", "completion")
    asked = {key.format(got, n): f"t{n}" for n in (10, 2)} | {key.format(sent, 0): "old"}
    assert [tool for tool, _ in read(request(span(1, None, kind | asked))).calls] == ["t2", "t10"]


def test_only_definitions_with_schemas_are_recorded():
    def offered(*tools):
        return read(request(span(1, None, CHAT | {"gen_ai.tool.definitions": json.dumps(tools)})))

    assert offered({"name": "search"}).tools == []
    [tools] = offered(samples.FUNCTION).tools
    assert (tools.tools[0].input_schema, tools.partial) == (SCHEMA, False)


def test_content_in_events():
    events = [
        {"name": "gen_ai.tool.message", "attributes": pairs({"content": '{"a": 1}'})},
        {"name": "gen_ai.choice", "attributes": pairs({"message": '[{"text": "done"}]'})},
    ]
    [call] = read(in_a_run(span(2, 1, TOOL, events=events))).run.trace.tool_calls
    assert (call.args, call.result_summary, call.duration_ms) == ({"a": 1}, "done", 5)


def test_the_outermost_named_agent_and_the_prompts_own_version_count():
    run = read(
        request(
            span(1, None, {"traceloop.span.kind": "workflow"}),
            span(2, 1, AGENT | {"gen_ai.agent.name": "lead", "gen_ai.agent.version": "1.0"}),
            span(3, 2, AGENT | {"gen_ai.agent.name": "aide"}),
            span(4, 2, CHAT | {"gen_ai.prompt.version": "v7", "gen_ai.prompt.0.content": "hi"}),
        ),
        agent="given",
    ).run
    assert (run.agent_name, run.prompt_version, run.task) == ("lead", "v7", "hi")
    for service, agent in [("shop", "shop"), ("unknown_service:python", "agent")]:
        assert read(request(span(1, None, CHAT), service=service)).run.agent_name == agent


@pytest.mark.parametrize(
    "dump",
    [
        {"sessionSpans": [flat(1, None, TOOL, status={"status_code": "ERROR"})]},
        {
            "data": [
                flat(1, None, {"tool": {"name": "search"}}, span_kind="TOOL", status_code="error")
            ]
        },
        {"context.trace_id": TRACE, "context.span_id": "01", "name": "search", "parent_id": None}
        | {"attributes.openinference.span.kind": "TOOL", "status_code": "ERROR"},
        flat(1, None, TOOL, context={"trace_id": int(TRACE, 16), "span_id": 1}, status={"code": 2}),
        {
            "trace_id": TRACE,
            "spans": [
                {"span_id": "1", "span_name": "main", "timestamp": at(0), "duration": "PT1M0.5S"}
                | {"child_spans": [flat(2, None, TOOL, context=None, span_id="2", status="Error")]}
            ],
        },
    ],
    ids=["console", "phoenix", "dataframe", "integer ids", "trail"],
)
def test_flat_dumps(dump):
    done = read(dump, flat(9, None, AGENT))
    assert (done.format, done.run.id, done.calls) == ("spans", TRACE, [("search", "error")])


def test_a_dataframe_has_lists_and_float_counts():
    reply = {"message.tool_calls": [{"tool_call.function.name": "search"}]}
    columns = {"attributes.llm.output_messages": [reply], "attributes.llm.token_count.prompt": 9.0}
    done = read(flat(1, None, None, span_kind="LLM", **columns))
    assert (done.calls, done.tokens) == ([("search", "unknown")], (9, None))
