"""The token, and the cookies that stand for it. The server keeps no state about either."""

import hmac
import secrets
from datetime import datetime, timedelta
from hashlib import sha256
from typing import Any

from flask import request
from itsdangerous import BadData, URLSafeSerializer

from .backend import backend

SESSION_COOKIE = "driftline_session"
CSRF_COOKIE = "driftline_csrf"
SESSION_LENGTH = timedelta(days=14)


def same(one: bytes, other: bytes) -> bool:
    """In a time that tells neither where they differ nor how long they are."""
    return hmac.compare_digest(sha256(one).digest(), sha256(other).digest())


def is_token(offered: bytes) -> bool:
    return same(offered.strip(), _token())


def bearer() -> bytes | None:
    scheme, _, offered = request.headers.get("Authorization", "").partition(" ")
    return offered.encode("latin-1") if scheme.lower() == "bearer" else None


def new_session(now: datetime) -> str:
    """Sign the session's end, with a nonce that tells it from any other."""
    return _sessions().dumps([(now + SESSION_LENGTH).timestamp(), secrets.token_hex(16)])


def has_session(now: datetime) -> bool:
    try:
        end, _ = _sessions().loads(request.cookies.get(SESSION_COOKIE, ""))
    except BadData:
        return False
    return now.timestamp() < float(end)


def csrf_field(seed: str) -> str:
    """Tied to the session, as a neighbouring host or port can plant a seed of its own."""
    session = request.cookies.get(SESSION_COOKIE, "")
    return hmac.new(session.encode(), seed.encode(), sha256).hexdigest()


def cookie_options() -> dict[str, Any]:
    return {
        "path": request.script_root or "/",
        "secure": backend().config.base_url.startswith("https://"),
        "httponly": True,
        "samesite": "Lax",  # with Strict, a link in a mail would always lead to the form
    }


def _sessions() -> URLSafeSerializer:
    return URLSafeSerializer(_token(), "session", signer_kwargs={"digest_method": sha256})


def _token() -> bytes:
    return backend().config.serve.token.strip().encode(errors="surrogateescape")
