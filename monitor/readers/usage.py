"""Token counts, as any model API states them."""

from typing import Any

from monitor.model.records import MAX_COUNT, TokenUsage
from monitor.readers.coerce import count, fields, first


def tokens(sent: Any, received: Any, read: Any = None, written: Any = None) -> TokenUsage | None:
    """Make a usage of loose counts. `sent` includes what was read from and written to the cache."""
    sent, received = count(sent), count(received)
    if sent is None and received is None:
        return None
    return TokenUsage(sent, received, count(read), count(written))


def usage(value: Any) -> TokenUsage | None:
    """The usage object of any model API."""
    row = fields(value)
    sent = count(first(row, "input_tokens", "prompt_tokens"))
    received = first(row, "output_tokens", "completion_tokens")
    read = count(row.get("cache_read_input_tokens"))
    written = count(row.get("cache_creation_input_tokens"))
    if sent is not None and "prompt_tokens" not in row and (read or written):
        # Anthropic alone counts the cache apart.
        return tokens(min(sent + (read or 0) + (written or 0), MAX_COUNT), received, read, written)
    row |= fields(
        first(row, "input_tokens_details", "prompt_tokens_details", "input_token_details")
    )
    cached = first(row, "cached_tokens", "cached_input_tokens", "cache_read")
    return tokens(sent, received, read or cached, written or row.get("cache_creation"))
