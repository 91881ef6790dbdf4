import gzip
import json
import subprocess
import zlib
from pathlib import Path

import pytest
from google.rpc.status_pb2 import Status
from msgspec.json import encode
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

from monitor.config.settings import Config, ReadingConfig, ReceiverConfig, ServeConfig
from monitor.errors import StoreError
from monitor.jobs.web import receiver
from monitor.jobs.web.app import create_app
from monitor.jobs.web.backend import Backend
from monitor.readers.compression import zstd
from monitor.store.runs import runs as stored_runs
from tests.builders import day, runs
from tests.parts import DRIFTLINE
from tests.spans import batch, root, tool

TOKEN = "0123456789abcdef-token"
BEARER = {"Authorization": f"Bearer {TOKEN}"}
JSON, PROTOBUF = "application/json", "application/x-protobuf"


@pytest.fixture
def post(store):
    services = {"billing": ReadingConfig(agent_attribute="service.name")}
    reading = ReceiverConfig(prompt_version="v7", services=services)
    config = Config(serve=ServeConfig(token=TOKEN), receiver=reading)
    client = create_app(Backend(store, config, lambda: day(1))).test_client()

    def send(path, data, kind=JSON, **headers):
        headers = BEARER | {name.replace("_", "-"): value for name, value in headers.items()}
        return client.post(path, data=data, content_type=kind, headers=headers)

    return send


def stored(store):
    with store.read() as tx:
        return [json.loads(line) for line in stored_runs.export(tx)]


def test_the_opentelemetry_sdk_exports_to_a_real_server(url, store, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    Path("driftline.toml").write_text(
        f"[serve]\ntoken = '{TOKEN}'\n[receiver]\nprompt_version = 'v7'"
    )
    with subprocess.Popen(
        [DRIFTLINE, "--db", url, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True
    ) as server:
        try:
            address = next(
                word for word in server.stdout.readline().split() if word.startswith("http")
            )
            exporter = OTLPSpanExporter(
                f"{address.rstrip('/.')}/v1/traces", headers=BEARER, compression=Compression.Gzip
            )
            provider = TracerProvider()
            provider.add_span_processor(
                SimpleSpanProcessor(exporter)
            )  # a request a span, the root last
            tracer = provider.get_tracer("test")

            def span(operation, **more):
                attributes = {"gen_ai.operation.name": operation, **more}
                return tracer.start_as_current_span(operation, attributes=attributes)

            for _ in range(2):
                with span("invoke_agent", **{"gen_ai.agent.name": "booker"}):
                    with span("chat", **{"gen_ai.usage.input_tokens": 11}):
                        pass
                    with span("execute_tool", **{"gen_ai.tool.name": "book"}) as call:
                        call.set_status(trace.StatusCode.ERROR, "sold out")
            provider.shutdown()
        finally:
            server.kill()  # what it answered for is stored already
    found = stored(store)
    assert [(run["agentName"], run["promptVersion"]) for run in found] == [("booker", "v7")] * 2
    trajectory = found[0]["trajectory"]
    assert (trajectory["turnCount"], trajectory["tokenUsage"]["inputTokens"]) == (1, 11)
    assert [(c["tool"], c["errorMessage"]) for c in trajectory["toolCalls"]] == [
        ("book", "sold out")
    ]


def test_a_span_that_cannot_be_used_is_a_partial_success(post, store):
    assert post("/v1/traces", b"{}").json == {}
    assert "no span" in post("/v1/traces", encode({"spans": [root()]})).text
    reply = post("/v1/traces", encode(batch(root(), tool(1, "a") | {"traceId": ""})))
    assert (reply.status_code, reply.json["partialSuccess"]["rejectedSpans"]) == (200, "1")
    assert len(stored(store)) == 1


def test_a_refusal_comes_in_the_encoding_that_was_sent(post):
    assert "not OTLP JSON" in post("/v1/traces", b"{oops").json["message"]
    reply = post("/v1/traces", b"\x0a\xff\xff", PROTOBUF)
    assert (reply.status_code, reply.mimetype) == (400, PROTOBUF)
    assert "protobuf" in Status.FromString(reply.data).message


@pytest.mark.parametrize("path", ["/v1/traces", "/api/records"])
def test_limits_and_the_token_hold_on_both_routes(post, path, monkeypatch):
    monkeypatch.setattr(receiver, "MAX_UPLOAD_BYTES", 1000)
    large = gzip.compress(b" " * 1001)
    assert post(path, large, Content_Encoding="gzip").status_code == 413
    assert post(path, large).status_code == 413
    assert post(path, zstd.compress(b" " * 1001), Content_Encoding="zstd").status_code == 413
    assert post(path, zstd.compress(b"{}")[:-1], Content_Encoding="zstd").status_code == 400
    assert post(path, gzip.compress(large), Content_Encoding="gzip").status_code == 400
    assert post(path, b"{}", Content_Encoding="gzip").status_code == 400
    assert post(path, zlib.compress(b"{}")[:-2], Content_Encoding="deflate").status_code == 400
    assert post(path, b"{}", Content_Encoding="br").status_code == 415
    assert post(path, b"{}", Authorization="Bearer wrong").status_code == 401


def test_a_service_has_its_own_settings_over_the_receivers(post, store):
    groups = [batch(root(trace=n), service=name) for n, name in ((1, "billing"), (2, "shop"))]
    body = encode({"resourceSpans": [each["resourceSpans"][0] for each in groups]})
    assert post("/v1/traces", zstd.compress(body), Content_Encoding="zstd").json == {}
    found = [(run["agentName"], run["promptVersion"]) for run in stored(store)]
    assert found == [("billing", "v7"), ("bot", "v7")]


def test_logs_and_metrics_are_declined_in_a_way_that_is_not_retried(post):
    logs = {"resourceLogs": [{"scopeLogs": [{"logRecords": [{}, {}]}]}]}
    reply = post("/v1/logs", encode(logs))
    assert (reply.status_code, reply.json["partialSuccess"]["rejectedLogRecords"]) == (200, "2")
    assert post("/v1/logs", b"{}").json == {}
    metrics = metrics_service_pb2.ExportMetricsServiceRequest()
    metrics.resource_metrics.add().scope_metrics.add().metrics.add().sum.data_points.add()
    reply = post("/v1/metrics", metrics.SerializeToString(), PROTOBUF)
    declined = metrics_service_pb2.ExportMetricsServiceResponse.FromString(reply.data)
    assert declined.partial_success.rejected_data_points == 1
    reply = post("/v1/metrics", b"\x0a\xff\xff", PROTOBUF)
    assert (reply.status_code, "metrics" in Status.FromString(reply.data).message) == (400, True)


def test_a_store_that_fails_asks_the_client_to_try_again(post, store, monkeypatch):
    def refuse(**how):
        raise StoreError("locked")

    monkeypatch.setattr(store, "write", refuse)
    reply = post("/v1/traces", encode(batch(root())))
    assert (reply.status_code, "Retry-After" in reply.headers) == (503, True)


def test_native_records_are_stored_and_a_bad_one_is_named(post, store):
    good = runs(2)
    assert post("/api/records", encode(good)).json["runs"] == 2
    reply = post(
        "/api/records", b'{"agentName": "bot"}\n' + encode(runs(1)[0]), "application/x-ndjson"
    )
    assert (reply.status_code, reply.json["errors"]) == (
        400,
        [{"line": 1, "cause": "startedAt missing"}],
    )
    assert len(stored(store)) == 3
