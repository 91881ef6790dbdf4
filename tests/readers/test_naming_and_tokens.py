"""Versions from system prompts, named attributes, and the dialects of token counts."""

import json

import pytest
from msgspec.structs import astuple

from monitor.readers.naming import version_of_prompt
from tests.logs import at, read
from tests.readers.samples import CHAT, asks, codex, observation, request, smith, span, user


@pytest.mark.parametrize(
    "pair",
    [
        ("2026-01-05", "2026-11-30"),
        ("2026-01-05T09:30:00.123Z", "2026-02-06T17:01:59.900Z"),
        ("Monday, January 5, 2026 at 9:30 AM", "Tuesday, May 12, 2026 at 11:05 PM"),
        ("Mon Jan  5 09:30:00 2026", "Fri Feb 13 10:00:01 2026"),
        ("5th of January 2026", "22nd of May 2026"),
        ("1/5/2026", "11/30/2026"),
        ("1/5/26", "11/30/26"),
        ("05-Jan-2026", "30-Nov-2026"),
        ("2026-01-05 09:30 EST", "2026-07-05 09:30 EDT"),
        ("It is Monday 9:30.", "It is Friday 17:05."),
        ("Today is Monday.", "Today is Friday."),
        ("Day of the week: Monday.", "Day of the week: Friday."),
        ("1767614400", "1767700800123"),
        ("0b9d6f0e-55f1-4a4e-9d0c-3f6f1c2b7a11", "11111111-2222-4333-8444-555555555555"),
        ("ref 9f86d081884c", "ref 2c26b46b68ff"),
        ("nonce: qwert", "nonce: 81723"),
        ("x-anthropic-billing-header: cch=e3482;\n", "x-anthropic-billing-header: cch=00000;\n"),
    ],
)
def test_dates_times_and_nonces_are_no_part_of_a_version(pair):
    first, second = (version_of_prompt(f"Be brief. {each} Be kind.") for each in pair)
    assert first == second != version_of_prompt(f"Be long. {pair[0]} Be kind.")


@pytest.mark.parametrize(
    "pair",
    [
        ("Refund up to 100", "Refund up to 500"),
        ("Closed on Sunday", "Closed on Monday"),
        ("Delivery day: Sunday", "Delivery day: Monday"),
        ("Wait 1/5/10 seconds", "Wait 1/5/15 seconds"),
        ("You may 2x it", "You may 3x it"),
        ("Use API 1.2.3", "Use API 1.2.4"),
        ("Call 5551234567", "Call 5551234568"),
    ],
)
def test_other_edits_are(pair):
    assert version_of_prompt(pair[0]) != version_of_prompt(pair[1])


def test_a_prompt_without_any_keeps_the_version_that_it_has_had():
    assert version_of_prompt(" Be brief.\n").name == "prompt-0169e97ee710"


def test_the_first_attribute_that_is_present_counts_and_labels_are_kept():
    stated = {"team": "billing", "intent": "refund", "tenant": "acme", "environment": "staging"}
    within = {"metadata": stated}
    for log in (
        request(span(1, None, CHAT | {"metadata": json.dumps(stated)})),
        observation(1, None, "GENERATION", environment="staging", **within),
        smith(1, None, "llm", extra=within),
        {"messages": [user("hi"), asks("c")]} | within,
        {"startedAt": at(0), "environment": "staging"} | within,
    ):
        run = read(
            log,
            agent_attribute=("metadata.squad", "metadata.team", "metadata.tenant"),
            task_type_attribute="metadata.intent",
            label_attributes=("metadata.tenant", "metadata.region"),
        ).run
        assert (run.agent_name, run.task_type, run.environment) == ("billing", "refund", "staging")
        assert run.labels == {"metadata.tenant": "acme"}


@pytest.mark.parametrize("key", ["deployment.environment.name", "deployment.environment"])
def test_the_environment_is_the_resources(key):
    assert (
        read(request(span(1, None, CHAT), resource={key: "staging"})).run.environment == "staging"
    )


def test_a_graphs_name_in_the_metadata_goes_before_the_services_but_not_before_yours():
    log = request(span(1, None, CHAT | {"metadata": '{"lc_agent_name": "support"}'}))
    assert (read(log).run.agent_name, read(log, agent="mine").run.agent_name) == ("support", "mine")


def counted(prefix, *keys):
    return {prefix + key: number for key, number in zip(keys, (1000, 50, 800, 100), strict=True)}


IN_AND_OUT = "input_tokens", "output_tokens"
DETAILS = {"cached_tokens": 800, "cache_write_tokens": 100}
BUCKETS = {
    "input": 90,
    "input_audio": 10,
    "input_cached_tokens": 800,
    "input_cache_creation_5m": 100,
}
BUCKETS |= {"output": 20, "output_reasoning_tokens": 30, "input_priority": 90, "total": 1050}
GENAI = counted("gen_ai.usage.", *IN_AND_OUT, "cache_read.input_tokens", "cache_write.input_tokens")
VERCEL = counted(
    "ai.usage.",
    *("inputTokens", "outputTokens"),
    *("inputTokenDetails.cacheReadTokens", "inputTokenDetails.cacheWriteTokens"),
)
CODEX = counted("", *IN_AND_OUT, "cached_input_tokens", "cache_write_input_tokens")
MLFLOW = counted("", *IN_AND_OUT, "cache_read_input_tokens", "cache_creation_input_tokens")
OPENAI = {"prompt_tokens": 1000, "completion_tokens": 50}
USAGES = {
    "genai": [request(span(1, None, CHAT | GENAI))],
    "vercel": [request(span(1, None, VERCEL | {"ai.operationId": "ai.streamText.doStream"}))],
    "mlflow": [
        request(
            span(1, None, {"mlflow.spanType": "LLM", "mlflow.chat.tokenUsage": json.dumps(MLFLOW)})
        )
    ],
    "openai": [{"messages": [asks("c")], "usage": OPENAI | {"prompt_tokens_details": DETAILS}}],
    "langfuse": [observation(1, None, "GENERATION", usageDetails=BUCKETS)],
    "langsmith": [smith(1, None, "llm", **OPENAI, prompt_token_details={"raw": DETAILS})],
    "codex": [
        codex("session_meta", {"id": "s"}),
        codex("event_msg", {"type": "token_count", "info": {"total_token_usage": CODEX}}),
    ],
}


@pytest.mark.parametrize("name", USAGES)
def test_tokens_include_the_cache_and_the_reasoning(name):
    assert astuple(read(*USAGES[name]).run.trace.token_usage) == (1000, 50, 800, 100)
