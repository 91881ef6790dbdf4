from monitor.config.reading import ReadOptions
from monitor.config.settings import Config
from monitor.intake import batches, traces
from monitor.readers import otlp
from monitor.store.runs import runs
from tests import spans
from tests.builders import day
from tests.logs import lines

TRACE = f"{1:032x}"


def send(store, *raw):
    options = ReadOptions(default_time=day(0))
    found, _, _ = otlp.read_request(lines(spans.batch(*raw)), protobuf=False, options=options)
    return batches.write_all(store, found, Config())


def tools(store):
    with store.read() as tx:
        return [call.tool for call in runs.get(tx, "bot", TRACE).trace.tool_calls]


def test_another_writer_can_add_to_a_trace_while_it_is_assembled(store, monkeypatch):
    assemble = traces.assemble

    def interrupted(found):
        monkeypatch.setattr(traces, "assemble", assemble)
        send(store, spans.tool(2, "read"))  # this would wait for ever if the lock were held
        return assemble(found)

    send(store, spans.root())
    monkeypatch.setattr(traces, "assemble", interrupted)
    send(store, spans.tool(1, "search"))
    assert tools(store) == ["search", "read"]
