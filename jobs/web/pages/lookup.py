"""From a part of an address to what it names."""

from collections.abc import Iterable
from typing import TypeVar

from flask import abort

from monitor.reports.slugs import slug
from monitor.store import Transaction
from monitor.store.runs import agents

T = TypeVar("T")


def required(value: T | None, what: str) -> T:
    if value is None:
        abort(404, f"There is no such {what}. The address may be cut short, or from another store.")
    return value


def named(wanted: str, names: Iterable[str], what: str) -> str:
    return required(next((name for name in names if slug(name) == wanted), None), what)


def agent_named(tx: Transaction, wanted: str) -> str:
    return named(wanted, agents.names(tx), "agent")
