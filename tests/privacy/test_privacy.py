import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from monitor.errors import InputError
from monitor.model.records import Rejected, ToolCall
from monitor.privacy.redact import (
    CUT,
    PrivacyConfig,
    is_whole,
    kept_call,
    kept_rejection,
    kept_task,
    kept_text,
)
from monitor.privacy.secrets import masked, may_hold_secrets
from monitor.readers.parsing import parse_record

SHORT = PrivacyConfig(max_length=100)
FILL = "Zq7" * 12  # no real key; each shape is put together here so that none stands in the source


@pytest.mark.parametrize(
    "text",
    [
        f"key sk-{FILL} used",
        f"sk-ant-api03-{FILL}",
        f"ghp_{FILL}",
        f"xoxb-12-{FILL}",
        f"AIza{FILL}",
        f"Authorization: Bearer {FILL}",
        f"authorization: Basic {FILL}",
        f"eyJhbGciOiJIUzI1.{FILL}.{FILL}",
        f"postgresql://me:{FILL}@db/x",
        f"https://example.com/?q=1&api_key={FILL}&n=2",
        f'{{"password": "two words {FILL}"}}',
        json.dumps(json.dumps({"client_secret": FILL})),
        f"keys:\nsk-{FILL}\tghp_{FILL}",
        f"Authorization: Token {FILL}",
        f"Cookie: a=b; sessionid={FILL}",
        f"password:   {FILL}",
        json.dumps({"password": f"it's \"{FILL}"}),
        json.dumps({"github_token": FILL}),
        f"token: {FILL}",
        f"passToken=V1:{FILL}",
        f"mysql --password {FILL} db",
        f"curl -u me:{FILL} https://example.com",
        f"https://{FILL}@example.com/repo",
        f"İ sk-{FILL}",
        f"export GITHUB_TOKEN={FILL}",
        f"AWS_SECRET_ACCESS_KEY = {FILL}",
        f"{{'secret' => '{FILL}'}}",
        f"run --db-passphrase {FILL}",
        f"-----BEGIN RSA PRIVATE KEY-----\n{FILL}\nand never closed",
    ],
)
def test_a_secrets_shape_is_masked(text):
    for form in (text, json.dumps(text), json.dumps(json.dumps({"out": text}))):
        assert FILL[:8] not in masked(form)
        assert masked(masked(form)) == masked(form)


@pytest.mark.parametrize(
    "args",
    [
        {"run": f"APİ_KEY={FILL}"},
        {"run": f"password\t= {FILL}"},
        {"run": f"\x1b sk-éé{FILL}"},
        {"password\n": FILL},
    ],
)
def test_a_secret_is_found_in_arguments_however_json_spells_it(args):
    assert FILL[:8] not in str(kept_call(ToolCall("t", args=args), SHORT).args)


@pytest.mark.parametrize(
    "text",
    [
        "the task-management-and-planning-tool",
        '{"max_tokens": 4096, "next_page_token": "abcdef", "key": "invoice-17"}',
        "Unexpected token: comma",
        "reset your password here",
        "the bearer responsibility lies with mail@example.com",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert masked(text) == text


def test_common_words_are_no_sign_of_a_secret():
    assert not may_hold_secrets(b'{"passengers": "task-7, the key to https://a.example/@me"}')
    assert not may_hold_secrets(b'{"zone": "Asia/Tokyo"}')


@pytest.mark.parametrize("before", range(70, 101, 6))
def test_no_part_of_a_secret_that_straddles_the_cut_is_kept(before):
    assert "Zq" not in kept_text(f"{'.' * before} sk-{FILL} {'.' * 900}", SHORT)


def test_arguments_keep_their_shape():
    args = {"to": "a", "password": [1234], "body": "x" * 500}
    kept = kept_call(ToolCall("send", args=args), SHORT).args
    assert (kept["to"], kept["password"], kept["body"].endswith(CUT)) == ("a", "[masked]", True)


def test_tasks_that_differ_only_past_the_cut_stay_different():
    for config in (SHORT, PrivacyConfig(store_content=False)):
        first, second = (kept_task("x" * 500 + end, config) for end in "ab")
        assert first != second and len(first) <= 100
        assert kept_task(first, config) == first


PIECES = st.sampled_from(["x" * 40, " ", "password=", f"sk-{FILL}", '"', "Bearer ", "é", "\n"])
TEXTS = st.lists(PIECES, max_size=30).map("".join)
JSON = st.recursive(
    TEXTS | st.integers(), lambda s: st.lists(s) | st.dictionaries(TEXTS, s), max_leaves=6
)


@given(JSON, TEXTS)
def test_what_is_kept_fits_the_limit_and_says_if_it_lost_something(args, result):
    call = ToolCall("t", args=args, result_summary=result)
    kept = kept_call(call, SHORT)
    for before, after in ((call.args, kept.args), (result, kept.result_summary)):
        text = (
            after
            if isinstance(after, str)
            else json.dumps(after, ensure_ascii=False, separators=",:")
        )
        assert len(text) <= 100
        assert is_whole(after) == (before == after)


@pytest.mark.parametrize(
    "value", ["Jane 4111", "4111 is not a time, got 4111", "Jane 4111 " * 20, -4111, "01/02/4111"]
)
@pytest.mark.parametrize(
    ("key", "problem"),
    [
        ("startedAt", "the value (is not a time|could be day-first)"),
        ("success", "expected true or false$"),
        ("trajectory", "expected an object$"),
        ("type", "the value is not one of"),
    ],
)
def test_without_content_a_rejection_keeps_its_key_and_problem_but_no_value(key, problem, value):
    with pytest.raises(InputError) as refused:
        parse_record({"agentName": "bot", "startedAt": "2026-01-05", key: value})
    line = Rejected("log", 1, str(refused.value), str(value))
    kept = kept_rejection(line, PrivacyConfig(store_content=False))
    assert ("4111" in line.cause, "4111" in repr(kept)) == (True, False)
    assert re.match(f"{key}: {problem}", kept.cause)
