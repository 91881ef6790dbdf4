import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.model.summarise import answer_shape, call_shape, request_shape
from monitor.model.summary import HABITS, MARKS, AnswerShape, CallShape
from monitor.privacy.redact import CUT
from monitor.privacy.secrets import MASK


def result(text):
    return call_shape(None, text).result


def named(bits, table):
    return {words for bit, words in enumerate(table.values()) if bits >> bit & 1}


def test_what_was_not_logged_is_unknown_and_no_arguments_are_known():
    assert (call_shape(None, None).names, call_shape(None, None).result) == (None, None)
    assert call_shape({}, None).names == ()


def test_arguments_keep_their_names_types_sizes_and_marks():
    args = {"command": "ls | wc", "limit": 5, "filter": {"open": True}}
    shape = call_shape(args, None)
    assert shape.names == ("command", "limit", "filter")
    assert [(each.kind, each.size) for each in shape.arguments] == [
        ("text", 7),
        ("integer", 0),
        ("object", 1),
        ("boolean", 0),
    ]
    marks = {"contain `|`", "contain a space", "contain small letters"}
    assert named(shape.arguments[0].marks, MARKS) == marks
    assert call_shape(json.dumps(args), None).arguments == shape.arguments


def test_a_shape_holds_no_content():
    args = {"to": "Zelda", "zelda@example.com": 1, "ghp_Zelda4a1b2c3d4": 2, "by": {"zelda": 3}}
    shapes = call_shape(args, '{"zelda": "Zelda"}'), answer_shape("Zelda owes 4711, **Zelda**.")
    stored = msgspec.json.encode(shapes).decode().lower()
    assert "zelda" not in stored
    assert "4711" not in stored


@pytest.mark.parametrize(
    "text", ["", " ", "null", "None", "[]", "{}", '{"hits": [], "total": 0}', "No results found."]
)
def test_empty_results(text):
    assert result(text).empty


@pytest.mark.parametrize(
    "text", ["0", "42", "ok", "No", "[0]", '{"ok": true}', '{"count": 0}', '{"id": 7, "tags": []}']
)
def test_short_results_that_say_something_are_not_empty(text):
    assert not result(text).empty


@pytest.mark.parametrize(
    ("one", "alike", "other"),
    [
        ('{"a": 1, "b": "x"}', '{"b": "y", "a": 2}', '{"error": "x"}'),
        ('{"2026-01-05": 3}', '{"2027-11-30": 4, "2027-12-01": 1}', '{"total": 3}'),
        ('[{"id": 1}]', '[{"id": 2}, {"id": 3}]', '[{"name": 1}]'),
        ("Sitzung abgelaufen (req_8Kx9).", "Sitzung abgelaufen (77).", "Sitzung erneuert (77)."),
        ("会话12已过期", "会话98765已过期", "操作12已完成"),
    ],
)
def test_a_results_form_ignores_numbers_and_ids(one, alike, other):
    assert result(one).form == result(alike).form != result(other).form


def test_a_cut_or_masked_copy_says_so():
    shape = call_shape({"key": MASK}, f"long{CUT}")
    assert (shape.cut_arguments, shape.cut_result, answer_shape(f"a{CUT}").cut) == (True,) * 3
    assert not call_shape({"key": "k"}, "long").cut_arguments


def test_an_answers_habits_include_how_a_long_one_ends():
    shape = answer_shape("Found:\n- **one**\n" + "and more " * 500 + "- or not?")
    assert named(shape.habits, HABITS) == {
        "have bullet lists",
        "have bold text",
        "have several lines",
        "start a list right after a colon",
        "end with a question",
    }


def test_answers_on_other_topics_have_one_shape():
    first, second = (answer_shape(f"Die {x} ist da, für 20 Euro.") for x in ("Lampe", "Tasse"))
    assert first == second
    assert len(first.small_words) == 3


def test_requests_are_alike_whatever_their_numbers():
    assert request_shape("Refund order A-17") == request_shape("refund order 9f3c2") != ()
    assert set(request_shape("取消我的订单")) & set(request_shape("查询我的订单"))
    assert request_shape("#" + "ab" * 12) == ()


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(st.characters()), inner),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(JSON, st.text(st.characters()))
def test_any_value_has_a_shape_that_can_be_stored(value, text):
    shapes = call_shape(value, json.dumps(value)), call_shape(text, text), answer_shape(text)
    stored = msgspec.json.encode(shapes)
    assert msgspec.json.decode(stored, type=tuple[CallShape, CallShape, AnswerShape]) == shapes
