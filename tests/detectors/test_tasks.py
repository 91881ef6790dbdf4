from monitor.detectors.tasks import changed_tasks
from tests.builders import run


def names(before, after):
    sides = ([run(0, path, task=task) for task in s for path in s[task]] for s in (before, after))
    return [change.task for change in changed_tasks(*sides)]


def test_only_tasks_that_both_sides_ran_can_differ_and_the_most_changed_comes_first():
    before = {"same": ["a b"], "longer": ["a b"], "other": ["a b"], "gone": ["a"]}
    after = {"same": ["a b"], "longer": ["a b b"], "other": ["c d"], "new": ["c"]}
    assert names(before, after) == ["other", "longer"]


def test_a_task_that_always_varied_differs_only_beyond_its_own_spread():
    before = dict.fromkeys(("varies", "changed"), ("a b", "a c", "a b c"))
    assert names(before, {"varies": ["a b b"], "changed": ["d e"]}) == ["changed"]


def test_one_odd_repeat_is_no_change():
    assert names({"a": ["a b"] * 3}, {"a": ["a b", "a b", "c"]}) == []


def test_a_failure_on_the_same_path_is_a_change():
    (change,) = changed_tasks([run(0, "a b", task="t")], [run(1, "a b!", task="t", success=False)])
    assert (change.before.failed_tools, change.before.failed) == ((), False)
    assert (change.after.failed_tools, change.after.failed) == (("b",), True)


def test_a_step_that_is_gone_everywhere_comes_before_one_that_comes_and_goes():
    before = {"a": ["find track"], "b": ["find"], "c": ["verify find pay"]}
    assert names(before, {"a": ["find"], "b": ["find track"], "c": ["find pay"]})[0] == "c"


def test_so_does_an_order_that_is_reversed_everywhere():
    before = {
        "a": ["find track"],
        "b": ["find"],
        "c": ["verify find pay"],
        "d": ["verify find pay"],
    }
    after = {"a": ["find"], "b": ["find track"], "c": ["find pay verify"], "d": ["find pay verify"]}
    assert names(before, after) == ["c", "d", "a", "b"]
