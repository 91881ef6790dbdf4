import json
from functools import reduce

from hypothesis import given
from hypothesis import strategies as st

from monitor.intake.assembly import assemble
from monitor.model.spans import merge
from tests.logs import read
from tests.readers.samples import AGENT, CHAT, SAMPLES, TOOL, asks, request, span, used

FAILED = {"status": {"code": 2, "message": "boom"}}


def trace(*spans):
    return read(request(*spans))


def test_a_trace_without_an_agent_model_or_tool_is_no_run():
    assert trace(span(1, None), span(2, 1, {"llm.request.type": "embedding"})).runs == []


def test_wrappers_and_repeated_responses_are_one_turn():
    call, same = CHAT | used(10, 1), {"gen_ai.response.id": "r"}
    done = trace(
        *(span(1, None, AGENT | used(999, 99)), span(2, 1, call), span(3, 2), span(4, 3, call)),
        *(span(5, 1, call | same), span(6, 1, call | same)),
    )
    assert (done.run.trace.turn_count, done.tokens) == (2, (20, 2))


def test_a_model_below_a_tool_is_another_turn():
    done = trace(span(1, None, CHAT | used(10, 1)), span(2, 1, TOOL), span(3, 2, CHAT | used(5, 1)))
    assert (done.run.trace.turn_count, done.tokens) == (2, (15, 2))


def test_a_total_counts_only_when_nothing_below_has_usage():
    assert trace(span(1, None, AGENT | used(9, 3)), span(2, 1, CHAT)).tokens == (9, 3)
    assert trace(span(1, None, AGENT), span(2, 1, CHAT)).tokens is None


def test_nested_spans_of_one_call_are_one_call_but_siblings_are_two():
    call = TOOL | {"gen_ai.tool.call.id": "c"}
    done = trace(span(9, None), span(1, 9, call), span(2, 1, call, **FAILED), span(3, 9, call))
    assert done.calls == [("search", "error"), ("search", "unknown")]
    assert [int(span_id) for span_id, _ in assemble(done.spans).origins] == [1, 3]


def test_requested_calls_count_once_with_or_without_a_span():
    asked = CHAT | {"gen_ai.output.messages": json.dumps([asks("a", "x"), asks("b", "y")])}
    models = span(1, None, asked), span(2, 1, asked), span(3, None, asked)
    assert [tool for tool, _ in trace(*models).calls] == ["x", "y"]
    assert [index for _, index in assemble(trace(*models).spans).origins] == [0, 1]
    ran = span(4, 1, TOOL | {"gen_ai.tool.name": "x"}, **FAILED)
    assert trace(*models, ran).calls == [("y", "unknown"), ("x", "error")]


def test_an_error_that_rises_is_counted_where_it_began():
    root = span(1, None, AGENT, **FAILED)
    run = trace(root, span(2, 1, CHAT, **FAILED)).run
    assert (run.success, [error.message for error in run.trace.errors]) == (False, ["boom"])
    assert trace(root, span(2, 1, TOOL, **FAILED)).run.trace.errors == ()


def test_an_agent_that_only_passed_the_work_on_does_not_name_the_run():
    proxy, worker = (AGENT | {"gen_ai.agent.name": name} for name in ("proxy", "worker"))
    done = trace(span(1, None, proxy), span(3, 2, worker), span(4, 3, CHAT))
    assert done.run.agent_name == "worker"


CYCLES = (1, 2), (2, 1), (3, 3)


def test_cycles_and_long_chains_assemble():
    tools = (span(n, parent, TOOL | {"gen_ai.tool.name": f"t{n}"}) for n, parent in CYCLES)
    assert len(trace(*tools, span(4, None)).calls) == 3
    assert trace(*(span(n, n - 1, CHAT) for n in range(1, 2000))).run.trace.turn_count == 1


TIED = [span(n, 1, TOOL | {"gen_ai.tool.name": f"t{n}"}, startTimeUnixNano=None) for n in (9, 7, 8)]


@given(st.sampled_from([SAMPLES["claude-code"], [*SAMPLES["otlp"], request(*TIED)]]), st.data())
def test_any_order_of_arrival_gives_the_same_run(log, data):
    done = read(*log)
    arrived = data.draw(st.permutations(done.spans * 2))
    keys = dict.fromkeys(each.span_id for each in arrived)
    stored = [reduce(merge, [each for each in arrived if each.span_id == key]) for key in keys]
    assert assemble(stored).run == done.run


def test_ties_keep_the_files_order():
    assert [tool for tool, _ in trace(*TIED, span(1, None)).calls] == ["t9", "t7", "t8"]
