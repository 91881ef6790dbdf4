"""A change in the work is no drift, and does not hide one."""

from random import Random

import pytest
from msgspec.structs import replace

from monitor.detectors.verdict import judge
from monitor.detectors.verdict.evidence import explain, headline
from monitor.detectors.verdict.requests import group_requests
from monitor.model.summarise import request_shape
from tests.builders import run, runs
from tests.detectors.simulated import bullets, in_calls, shop

BASELINE = shop(60)
FAILING = in_calls(lambda call: {"outcome": "error"}, "lookup")


def anonymous(side):
    return [replace(each, task=None, request_shape=None) for each in side]


def test_a_new_mix_of_requests_is_drift_only_where_they_are_not_logged():
    mix = ["refund"] * 8 + ["track", "advice"]
    after = shop(60, 7, mix)
    assert not judge(BASELINE, after).drifted
    assert judge(anonymous(BASELINE), anonymous(after)).drifted
    assert judge(BASELINE, shop(60, 7, mix, change=FAILING)).drifted


@pytest.mark.parametrize("topics", [("refund", "track", "invoice"), ("invoice",)])
def test_a_new_kind_of_request_is_information(topics):
    after = shop(60, 7, topics)
    verdict = judge(BASELINE, after)
    share = sum("accounting" in each.task for each in after) / 60
    assert not verdict.drifted
    assert verdict.new_work.share == pytest.approx(share, abs=0.05)
    assert "of requests are of a new kind, such as `Send accounting" in verdict.new_work.text
    assert judge(BASELINE, shop(60, 7)).new_work is None


def logged_of_late(made, what, last):
    """Only the last runs say what their work is: by its request, or by its task type."""
    silent = [replace(each, task=None, request_shape=None) for each in made]
    if what == "task type":
        made = [replace(b, task_type=a.task[-1]) for a, b in zip(made, silent, strict=True)]
    return silent[:-last] + made[-last:]


@pytest.mark.parametrize("what", ["request", "task type"])
@pytest.mark.parametrize(("before", "after"), [(10, 60), (60, 30)])
def test_work_is_not_new_for_being_logged_only_of_late(what, before, after):
    sides = logged_of_late(BASELINE, what, before), logged_of_late(shop(60, 7), what, after)
    assert judge(*sides).new_work is None


@pytest.mark.parametrize("what", ["request", "task type"])
def test_logging_that_began_as_the_baseline_ended_does_not_blind_the_test(what):
    after = logged_of_late(shop(60, 7, change=bullets(0.7)), what, 60)
    assert judge(logged_of_late(BASELINE, what, 1), after).drifted


def test_a_new_customer_is_named():
    before = runs(60, labels={"tenant": "old"})
    after = runs(30, labels={"tenant": "old"}) + runs(30, path="export", labels={"tenant": "acme"})
    verdict = judge(before, after)
    assert not verdict.drifted
    assert verdict.new_work.text == "50% of requests are of a new kind, such as tenant `acme`"


@pytest.mark.parametrize(
    "fields",
    [
        lambda side, each: {"labels": {"host": f"pod-{side}"}},
        lambda side, each: {"labels": {"user": each.id}},
        lambda side, each: {"session_id": f"process-{side}"},
    ],
    ids=["a label that changed wholly", "a label for each run", "one session for all"],
)
def test_what_sorts_nothing_does_not_blind_the_test(fields):
    sides = enumerate((runs(40), runs(40, path="search read!")))
    verdict = judge(*([replace(each, **fields(n, each)) for each in side] for n, side in sides))
    assert (verdict.drifted, verdict.compared) == (True, (40, 40))


def test_one_users_session_is_one_witness():
    def window(**fields):
        return runs(30) + runs(10, path="browse click", **fields)

    assert judge(runs(60), window()).drifted
    assert not judge(runs(60), window(session_id="s")).drifted


def test_a_fault_late_in_long_sessions_is_seen():
    def chats(last):
        paths = [["search"] * (n % 4) + [last] * (n % 4 > 1) + ["search"] for n in range(40)]
        return [run(path=p, session_id=f"{n}") for n, chat in enumerate(paths) for p in chat]

    assert judge(chats("refund"), chats("refund!")).drifted


def test_weekends_are_compared_with_weekends():
    week = runs(50, 0, 5) + runs(20, 5, 7, "export")
    assert not judge(week, runs(5, 11, 12) + runs(30, 12, 14, "export")).drifted
    assert judge(week, runs(35, 7, 12, "export")).drifted


def test_groups_owe_nothing_to_the_order_of_requests():
    random = Random(0)
    requests = [request_shape(" ".join(random.sample("abcdefghijklmnop", 3))) for _ in range(80)]
    groups = group_requests(requests, 4)
    assert groups == group_requests(requests[::-1], 4)[::-1]
    assert len(set(groups)) > 5
    assert all(groups.count(group) >= 4 for group in groups if group >= 0)


class TestConfinement:
    def confinement(self, before, after):
        evidence = explain(before, after, judge(before, after))
        assert evidence.drifted
        assert not evidence.confined_to or evidence.confined_to.text in headline(evidence)
        return evidence.confined_to and evidence.confined_to.text

    @pytest.mark.parametrize(
        ("field", "values", "words"),
        [
            ("labels", ({"tenant": "a"}, {"tenant": "b"}), "tenant `b`"),
            ("task_type", "ab", "task type `b`"),
            ("model", "ab", "model `b`"),
        ],
    )
    def test_to_a_label_or_a_model(self, field, values, words):
        most, some = ({field: value} for value in values)
        before = runs(60, **most) + runs(20, **some)
        after = runs(60, **most) + runs(20, path="search read!", **some)
        assert self.confinement(before, after) == f"confined to {words} (25% of runs)"

    def test_to_a_kind_of_request(self):
        def change(record, random):
            bullets("parcel" in record["task"])(record, random)

        text = self.confinement(BASELINE, shop(60, 7, change=change))
        assert text.startswith("confined to requests like `Where is the parcel")

    def test_a_change_everywhere_has_none(self):
        assert self.confinement(BASELINE, shop(60, 7, change=bullets(0.7))) is None
