"""What is decoded straight into structs reads as it does the slow way."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.config.reading import ReadOptions
from monitor.readers import genai_messages, messages, otlp_json
from monitor.readers.coerce import fields
from monitor.readers.context import Context


def among(*values):
    return st.sampled_from(values)


def objects(required, **optional):
    return st.fixed_dictionaries(required, optional=optional)


WORDS = among("", " ", "hello", '{"a": 1}')
VALUES = WORDS | among(None, 0, False, {}, [], {"type": "an_error"}, [{"text": "x"}])
PARTS = st.one_of(
    objects({"type": among("text", "reasoning"), "content": WORDS}),
    objects({"type": among("tool_call"), "name": WORDS}, id=WORDS, arguments=VALUES),
    objects({"type": among("tool_call_response")}, id=WORDS, response=VALUES, result=VALUES),
)
ENTRIES = objects(
    {"role": among("system", "user", "assistant", "tool"), "parts": st.lists(PARTS, max_size=2)}
)


@settings(max_examples=300)
@given(st.lists(ENTRIES, max_size=3).map(json.dumps))
def test_messages(text):
    assert genai_messages.reply_in(text) == messages.reply_in(text)
    quick = genai_messages.history_in(text, with_system=False)
    assert quick == messages.history_in(text, with_system=False)


IDS = among("", "0" * 16, "ab" * 8, "AB" * 16, "q6urq6urq6s=")
TIMES = among("1767600000000000001", 1767600000000000001)
TYPED = among(
    *({}, {"stringValue": ""}, {"stringValue": "a"}, {"intValue": "7"}, {"intValue": -1}),
    *({"boolValue": False}, {"doubleValue": 0.5}, {"arrayValue": {"values": [{"intValue": 1}]}}),
)
ATTRIBUTES = st.lists(objects({"key": WORDS, "value": TYPED}), max_size=3)
SPANS = objects(
    {"traceId": IDS, "spanId": IDS, "startTimeUnixNano": TIMES, "endTimeUnixNano": TIMES},
    parentSpanId=IDS,
    name=WORDS,
    kind=among(1),
    status=objects({}, code=among(0, 1, 2, "STATUS_CODE_ERROR"), message=WORDS),
    attributes=ATTRIBUTES,
    events=st.lists(objects({"name": WORDS}, attributes=ATTRIBUTES), min_size=1, max_size=1),
)


@given(SPANS, ATTRIBUTES)
def test_requests(span, of_resource):
    listed = {"scope": {"name": "sdk"}, "spans": [span]}
    request = {"resourceSpans": [{"resource": {"attributes": of_resource}, "scopeSpans": [listed]}]}
    exact, context = otlp_json.decode(json.dumps(request)), Context("request", ReadOptions())
    assert type(exact) is otlp_json.Request
    quick, slow = (list(otlp_json.raw_spans(each, context)) for each in (exact, fields(request)))
    assert quick == slow
