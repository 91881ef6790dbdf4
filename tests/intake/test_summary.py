import json

import pytest
from msgspec.structs import replace

from monitor.config.schedule import Window
from monitor.config.settings import Config
from monitor.intake.batches import write_all
from monitor.jobs.canary.weekly import weekly
from monitor.model.records import ToolCall, Trace
from monitor.model.spans import Claim, Rank, Span, to_nanos
from monitor.model.summarise import summarised
from monitor.privacy.redact import PrivacyConfig
from monitor.store import Store
from monitor.store.canary import baselines
from monitor.store.runs import runs, traces
from tests.builders import day, run

ROWS = json.dumps([{"customer": "Marguerite", "row": number} for number in range(20)])
CALLS = (
    ToolCall("find", args={"name": "Marguerite", "password": "hunter22"}, result_summary="[]"),
    ToolCall("list", args={"limit": 20}, result_summary=ROWS),
    ToolCall("ping"),
)
WHOLE = run(
    task="Where is the parcel of Marguerite? " * 5,
    output="Dear Marguerite,\n\n" + "- it is on its **way**\n" * 9,
    trajectory=Trace(tool_calls=CALLS),
)
SETTINGS = {
    "masked": PrivacyConfig(),
    "cut": PrivacyConfig(max_length=100),
    "no content": PrivacyConfig(store_content=False),
}


def shapes(each):
    return each.request_shape, each.output_shape, [call.shape for call in each.trace.tool_calls]


def loaded(store):
    with store.read() as tx:
        [only] = runs.traced(tx, "bot", WHOLE.prompt_version, Window(day(0), day(1)))
        return only, "".join(runs.export(tx))


@pytest.mark.parametrize("setting", SETTINGS)
def test_shapes_are_those_of_the_whole_values_whatever_is_stored(setting):
    config = Config(privacy=SETTINGS[setting])
    with Store("first.db", config) as store, Store("second.db", config) as second:
        store.add(WHOLE)
        found, exported = loaded(store)
        assert shapes(found) == shapes(summarised(WHOLE))
        assert "hunter22" not in exported
        assert ("Marguerite" in exported) == (setting != "no content")
        second.add(json.loads(exported))
        assert loaded(second) == (found, exported)


@pytest.mark.parametrize("setting", SETTINGS)
def test_a_secret_in_the_place_of_an_arguments_name_is_not_kept_in_its_shape(setting):
    call = ToolCall("grant", args={"sk-" + "Zq" * 12: "read"})
    with Store("store.db", Config(privacy=SETTINGS[setting])) as store:
        store.add(replace(WHOLE, trajectory=Trace(tool_calls=(call,))))
        found, exported = loaded(store)
    assert (found.trace.tool_calls[0].shape.names, "ZqZq" in exported) == (("*",), False)


def test_a_run_that_is_stored_whole_stores_no_shape(store):
    store.add(plain := replace(WHOLE, trajectory=Trace(tool_calls=CALLS[1:])))
    found, exported = loaded(store)
    assert (shapes(found), "hape" in exported) == (shapes(summarised(plain)), False)
    assert (found.output, found.trace.tool_calls[0].result_summary) == (None, None)


def test_a_run_that_comes_again_with_other_values_has_their_shapes():
    with Store("store.db", Config(privacy=SETTINGS["cut"])) as store:
        later = replace(WHOLE, task="Hello", output="Hi.", model="m", success=True)
        store.add([WHOLE, later])
        assert shapes(loaded(store)[0]) == shapes(summarised(later))


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("order", [1, -1])
def test_spans_that_come_one_by_one_give_the_shapes_of_the_whole_values(setting, order):
    config = Config(privacy=SETTINGS[setting])
    named = {"agent": Claim("bot", Rank.LOGGED), "version": Claim("v1", Rank.LOGGED)}
    start = to_nanos(day(0))
    spans = [
        Span("t", "root", None, "agent", start, task=WHOLE.task, output=WHOLE.output, **named),
        *(
            Span("t", call.tool, "root", "tool", start + at, calls=(call,), call_ids=(None,))
            for at, call in enumerate(CALLS, 1)
        ),
    ]
    with Store("store.db") as store:
        for span in (spans * 2)[::order]:
            write_all(store, [span], config)
        assert shapes(loaded(store)[0]) == shapes(summarised(WHOLE))
        with store.read() as tx:
            kept = repr(traces.load(tx, ["t"]))
    assert ("Marguerite" in kept, "hunter22" in kept) == (setting != "no content", False)


def test_a_frozen_baseline_keeps_the_shapes_without_the_content():
    config = Config(privacy=SETTINGS["no content"])
    with Store("store.db", config) as store:
        store.add([replace(WHOLE, id=f"{n}", started_at=day(n / 5)) for n in range(40)])
        weekly(store, config, day(14))
        with store.read() as tx:
            frozen = baselines.load(tx, baselines.entries(tx, "bot")[0]).runs
    assert [shapes(each) for each in frozen] == [shapes(summarised(WHOLE))] * 35
