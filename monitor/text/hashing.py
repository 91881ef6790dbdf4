"""Short, stable names for content. They are stored, so they must never change."""

from hashlib import blake2b
from typing import Any

import msgspec

_encode = msgspec.json.Encoder(order="deterministic").encode


def digest_of(*values: Any, size: int = 12) -> str:
    """In hex. The order of a mapping's keys does not matter."""
    return blake2b(_encode(values), digest_size=size).hexdigest()
