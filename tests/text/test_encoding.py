import json

from hypothesis import given, settings
from hypothesis import strategies as st

from monitor.text.encoding import parse_json, well_formed

PIECES = st.sampled_from(["\ud83d", "\ude00", "😀", "\\", "ud83d", '"', "é"])


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(PIECES, max_size=6).map("".join))
def test_only_lone_surrogates_are_replaced(text):
    written = json.dumps(text)
    assert parse_json(written) == well_formed(json.loads(written))
