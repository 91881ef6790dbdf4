"""Which kind of route a request is for."""

from collections.abc import Callable
from typing import TypeVar

from flask import Flask, current_app, request

MAX_UPLOAD_BYTES = 64 * 2**20
MAX_FORM_BYTES = 64 * 2**10

_View = TypeVar("_View", bound=Callable[..., object])


def for_programs(view: _View) -> _View:
    """Mark a route that programs post to.

    It needs no `csrf` field and takes `MAX_UPLOAD_BYTES`. In return it ignores cookies, and refuses
    all that another site could make a browser send.
    """
    vars(view)["for_programs"] = True
    return view


def is_for_programs() -> bool:
    return _is_marked(current_app, request.endpoint or "")


def upload_paths(app: Flask) -> tuple[str, ...]:
    return tuple(each.rule for each in app.url_map.iter_rules() if _is_marked(app, each.endpoint))


def _is_marked(app: Flask, endpoint: str) -> bool:
    return hasattr(app.view_functions.get(endpoint), "for_programs")


def asked_by_a_program() -> bool:
    """Whether the request is for the API, the receiver or metrics, even if no route matches."""
    return is_for_programs() or request.path.split("/")[1] in ("api", "v1", "metrics", "healthz")


def is_public() -> bool:
    rule = request.url_rule
    return rule is not None and rule.rule in ("/healthz", "/login", "/style.css")
