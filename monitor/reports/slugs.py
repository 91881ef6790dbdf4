"""Names from logs as parts of an address. Addresses are permanent, so these must never change."""

import re
import unicodedata
from base64 import urlsafe_b64decode, urlsafe_b64encode
from functools import lru_cache

from monitor.text.hashing import digest_of


@lru_cache(maxsize=10_000)
def slug(name: str) -> str:
    """A readable stem and a digest of the exact name: safe in a URL and on any file system."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    stem = re.sub("[^a-z0-9]+", "-", plain)[:40].strip("-")
    return f"{stem}-{digest_of(name, size=5)}".lstrip("-")


def spell(key: str) -> str:
    """For runs, which are too many to be found by a digest: `unspell` gives the key back."""
    if re.fullmatch("[A-Za-z0-9][A-Za-z0-9_-]*", key):
        return key
    return "~" + urlsafe_b64encode(key.encode()).decode().rstrip("=")


def unspell(text: str) -> str | None:
    if not text.startswith("~"):
        return text
    try:
        return urlsafe_b64decode(text[1:] + "==").decode()
    except ValueError:
        return None
