from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from monitor import parse_experiment
from monitor.errors import InputError
from monitor.model.records import Hit, PromptVersion, Search
from monitor.readers.parsing import parse_record
from monitor.text.times import parse_time

RUN = {"agentName": "bot", "startedAt": "2026-01-05T08:30:00Z"}


@pytest.mark.parametrize(
    "spelling",
    [
        "2026-01-05T08:30:00Z",
        "2026-01-05t08:30:00.000000000z",
        "2026-01-05 08:30",
        "2026-01-05 09:30:00 +0100",
        "2026-01-05 09:30:00 +0100 CET",
        "2026-01-05 08:30:00 UTC",
        "2026/1/5 08:30:00",
        "Mon, 05 Jan 2026 08:30:00 GMT",
        "20260105083000",
        "20260105093000+0100",
        "20260105083000000",
        20260105083000,
        202601050830,
        202601050830.0,
        1767601800,
        1767601800.0,
        "1767601800000",
        1767601800_000_000,
        1767601800_000_000_000,
    ],
)
def test_each_spelling_of_a_time_gives_the_same_moment(spelling):
    assert parse_time(spelling) == datetime(2026, 1, 5, 8, 30, tzinfo=UTC)


@pytest.mark.parametrize("form", [int, float, str])
def test_a_date_with_only_its_hour_is_refused_and_not_read_as_epoch_seconds(form):
    with pytest.raises(InputError, match="told from epoch seconds in 2036"):
        parse_time(form(2099010508))
    with pytest.raises(InputError, match="told from epoch seconds in 2034"):
        parse_time(form(2026010508))
    assert parse_time(form(2099130508)).year == 2036  # there is no thirteenth month


def test_a_time_without_a_zone_is_in_the_configured_one():
    run = parse_experiment(RUN | {"startedAt": "2026-07-01 12:00"}, timezone=ZoneInfo("Asia/Tokyo"))
    assert run.started_at == datetime(2026, 7, 1, 3, tzinfo=UTC)


def test_what_is_missing_is_unknown_not_zero():
    run = parse_experiment(RUN | {"trajectory": {"toolCalls": None, "tokenUsage": {}}, "x": 1})
    assert run.prompt_version == "unversioned"
    assert (run.trace.turn_count, run.trace.token_usage.input_tokens) == (None, None)
    assert run.trace.tool_calls == run.trace.errors == ()


def test_a_metric_that_was_not_measured_does_not_cost_the_run():
    assert (
        parse_experiment(RUN | {"metrics": {"qualityScore": "N/A"}}).metric("qualityScore") is None
    )


def test_other_spellings_of_keys_and_values_read_like_the_native_ones():
    native = RUN | {
        "id": "7",
        "success": True,
        "metrics": {"qualityScore": 0.5, "my_own": "kept"},
        "trajectory": {"turnCount": 2, "toolCalls": [{"tool": "a", "outcome": "error"}]},
    }
    loose = {
        "id": 7,
        "agent_name": "bot",
        "Started At": 1767601800,
        "completed_at": "",
        "success": "True",
        "metrics": {"quality_score": "0.5", "my_own": "kept"},
        "trajectory": {"turn_count": "2.0", "tool_calls": [{"tool": "a", "outcome": "FAILED"}]},
    }
    assert parse_experiment(loose) == parse_experiment(native)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"agentName": None}, "agentName missing"),
        ({"agentName": "x" * 501}, "agentName: a name has at most 500"),
        ({"startedAt": "01/02/2026"}, "startedAt: '01/02/2026' could be day-first"),
        ({"startedAt": 20261305083000}, "startedAt: 20261305083000 is not a time"),
        ({"startedAt": 46027}, "startedAt: 46027 is not a time"),
        ({"startedAt": "9999-12-31T23:59:59Z"}, "outside the years"),
        ({"trajectory": {"turnCount": -1}}, "trajectory.turnCount: expected a whole number"),
        ({"trajectory": {"toolCalls": [{"tool": "a", "outcome": "meh"}]}}, r"\[0\].outcome: 'meh'"),
        ({"metrics": {"qualityScore": "0,5"}}, "metrics.qualityScore: expected a number"),
        ({"type": "banana"}, "type: 'banana' is not one of"),
    ],
)
def test_a_bad_value_is_named_with_its_place(change, message):
    with pytest.raises(InputError, match=message):
        parse_record(RUN | change)


def test_the_type_picks_the_record():
    common = {"agentName": "bot", "ts": 1767601800, "createdAt": 1767601800, "sessionId": "s"}
    search = parse_record(common | {"type": "search", "engine": "e", "query": "", "hits": [{}]})
    assert (type(search), search.hits) == (Search, (Hit(),))
    assert type(parse_record(common | {"type": "prompt_version", "version": 2})) is PromptVersion
