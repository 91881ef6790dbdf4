"""Token counts, as any model API states them."""

from typing import Any

from monitor.model.records import MAX_COUNT, TokenUsage
from monitor.readers.coerce import Fields, count, fields, first

_INPUT, _OUTPUT = ("input_tokens", "prompt_tokens"), ("output_tokens", "completion_tokens")
_DETAILS = (
    *("input_tokens_details", "prompt_tokens_details"),
    *("input_token_details", "prompt_token_details"),
)
_CACHE_READ = ("cached_tokens", "cached_input_tokens", "cache_read", "cache_read_tokens")
_CACHE_WRITTEN = (
    *("cache_write_tokens", "cache_write_input_tokens", "cache_write"),
    *("cache_creation", "cache_creation_tokens"),
)


def tokens(sent: Any, received: Any, read: Any = None, written: Any = None) -> TokenUsage | None:
    """Make a usage of loose counts. `sent` includes what was read from and written to the cache."""
    sent, received = count(sent), count(received)
    if sent is None and received is None:
        return None
    return TokenUsage(sent, received, count(read), count(written))


def usage(value: Any) -> TokenUsage | None:
    """Read the usage object of any model API."""
    row = fields(value)
    sent, received = count(first(row, *_INPUT)), first(row, *_OUTPUT)
    read = count(row.get("cache_read_input_tokens"))
    written = count(row.get("cache_creation_input_tokens"))
    if sent is not None and "prompt_tokens" not in row and (read or written):
        # Anthropic alone counts the cache apart.
        return tokens(_sum(sent, read, written), received, read, written)
    details = fields(first(row, *_DETAILS))
    row |= details | fields(details.get("raw"))
    read, written = read or first(row, *_CACHE_READ), written or first(row, *_CACHE_WRITTEN)
    return tokens(sent, received, read, written)


def langfuse_usage(value: Any) -> TokenUsage | None:
    """Add up Langfuse's buckets: what it lists in detail, it has taken out of input and output."""
    row = fields(value)
    if not row.keys().isdisjoint(_DETAILS):  # a model API's own object, passed through
        return usage(row)
    sent, received = first(row, "input", *_INPUT), first(row, "output", *_OUTPUT)
    inputs, outputs = _buckets(row, "input_", "cache_"), _buckets(row, "output_")
    cached = {key: number for key, number in inputs.items() if "cache" in key}
    written = [cached.pop(key) for key in list(cached) if "creation" in key or "write" in key]
    used = TokenUsage(
        _sum(count(sent), *inputs.values()) or 0,
        _sum(count(received), *outputs.values()),
        _sum(*cached.values()),
        _sum(*written),
    )
    return used if used.input_tokens or used.output_tokens else None  # zeros mean "not told"


def _buckets(row: Fields, *prefixes: str) -> dict[str, int | None]:
    """The counts of a service tier repeat the others, and are not taken out."""
    return {
        key: count(number)
        for key, number in row.items()
        if key.startswith(prefixes) and key not in (*_INPUT, *_OUTPUT)
        if not any(part in key for part in ("priority", "cost"))
    }


def _sum(*counts: int | None) -> int | None:
    known = [each for each in counts if each is not None]
    return min(sum(known), MAX_COUNT) if known else None
