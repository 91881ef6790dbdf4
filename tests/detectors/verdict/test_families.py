"""What each family catches, how it is worded, and what it must leave alone."""

import json
from typing import get_args

import pytest

from monitor.config.settings import FamilyName
from monitor.detectors.verdict import judge
from monitor.detectors.verdict.evidence import explain, headline
from monitor.detectors.verdict.families import FAMILIES
from monitor.privacy.redact import CUT
from tests.builders import runs
from tests.detectors.simulated import bullets, in_calls, shop

BASELINE = shop(60)


def message(before, after):
    return headline(explain(before, after, judge(before, after)))


def tokens(factor):
    def change(record, random):
        usage = record["trajectory"]["tokenUsage"]
        usage["inputTokens"] = round(factor * usage["inputTokens"])

    return change


def answer(edit):
    return lambda record, random: record.update(output=edit(record["output"]))


def without_content(record, random):
    in_calls(lambda call: {"args": None, "resultSummary": None})(record, random)
    record["trajectory"]["tokenUsage"] = record["output"] = record["task"] = None


CAUGHT = {
    "a lost argument": (
        "arguments",
        in_calls(lambda call: {"args": {"query": call["args"]["query"]}}, "lookup"),
        "`lookup` is passed `limit` in 0% of its calls (baseline 100%).",
    ),
    "another type": (
        "arguments",
        in_calls(lambda call: {"args": call["args"] | {"limit": None}}, "lookup"),
        "of the values of `limit` for `lookup` are",
    ),
    "another form": (
        "arguments",
        in_calls(lambda call: {"args": call["args"] | {"query": call["args"]["query"] + "*"}}),
        "contain `*` (baseline 0%).",
    ),
    "empty results": (
        "results",
        in_calls(lambda call: {"resultSummary": '{"rows": []}'}, "lookup"),
        "100% of the results of `lookup` are empty (baseline 0%).",
    ),
    "an error for a result": (
        "results",
        in_calls(lambda call: {"resultSummary": '{"fehler": "Sitzung abgelaufen"}'}, "lookup"),
        "100% of the results of `lookup` have another set of keys (baseline 0%).",
    ),
    "far larger results": (
        "results",
        in_calls(lambda call: {"resultSummary": json.dumps({"rows": ["row"] * 100})}, "lookup"),
        "The median length of the results of `lookup` is 710 (baseline",
    ),
    "twice the tokens": ("cost", tokens(2), "Median tokens read a run: 2,0"),
    "bullet lists": (
        "answer",
        bullets(1),
        "100% of answers now have bullet lists (baseline 0%).",
    ),
    "another opening": ("answer", answer(lambda text: f"Certainly {text}"), "now open with `"),
}


@pytest.mark.parametrize(("family", "change", "text"), CAUGHT.values(), ids=CAUGHT)
def test_a_change_is_worded_by_its_family_and_unseen_if_that_is_not_watched(family, change, text):
    after = shop(40, 7, change=change)
    assert text in message(BASELINE, after)
    assert not judge(BASELINE, after, watch=set(FAMILIES) - {family}).drifted


HARMLESS = {
    "other values": in_calls(lambda call: {"args": {"query": "anorak", "limit": id(call)}}),
    "somewhat larger results": in_calls(lambda c: {"resultSummary": c["resultSummary"] + " " * 15}),
    "a context a fifth longer": tokens(1.2),
    "answers three times as long": answer(lambda text: " ".join([text[:-1]] * 3) + "."),
    "another topic": answer(lambda text: text.replace("checked", "cancelled")),
    "content is no longer logged": without_content,
}


@pytest.mark.parametrize("change", HARMLESS.values(), ids=HARMLESS)
def test_what_is_no_change_of_behaviour_is_no_drift_either_way(change):
    other = shop(60, 7, change=change)
    assert not judge(BASELINE, other).drifted
    assert not judge(other, BASELINE).drifted


def test_starting_to_log_content_does_not_hide_a_change():
    broken = in_calls(lambda call: {"outcome": "error"}, "lookup")
    assert "`lookup` fails" in message(shop(60, change=without_content), shop(40, 7, change=broken))


def test_values_that_an_older_release_cut_do_not_pass_for_shorter_ones():
    def long_results(kept):
        def change(record, random):
            text = "x" * random.choice([100, 50_000, 50_000])
            in_calls(lambda call: {"resultSummary": kept(text)})(record, random)

        return change

    old = shop(60, change=long_results(lambda text: text if len(text) < 999 else text[:999] + CUT))
    assert not judge(old, shop(40, 7, change=long_results(str))).drifted


def test_the_same_call_made_twice():
    def searches(second):
        edits = iter([{"args": {"query": "one"}}, {"args": {"query": second}}] * 60)
        return in_calls(lambda call: next(edits), "search")

    before, after = (shop(40, topics=["advice"], change=searches(word)) for word in ("two", "one"))
    assert "repeat an earlier call exactly (baseline 0%)" in message(before, after)


def test_a_check_that_is_skipped_in_a_small_part_of_the_runs():
    before = runs(68, path="lookup") + runs(12, path="verify refund")
    after = runs(46, path="lookup") + runs(14, path="refund")
    assert message(before, after).startswith(
        "`refund` follows `verify` in 0 of 14 runs (baseline 12 of 12)."
    )


def test_every_family_can_be_named_in_the_config():
    assert tuple(FAMILIES) == get_args(FamilyName)
