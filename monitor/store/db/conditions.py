"""Parts of a WHERE clause. A value that is `None` asks for nothing."""

from datetime import datetime
from typing import Any

import sqlalchemy as sa

Conditions = list[sa.ColumnElement[bool]]


def equal(column: sa.ColumnElement[Any], value: object) -> Conditions:
    return [] if value is None else [column == value]


def between(
    column: sa.ColumnElement[Any], after: datetime | None, until: datetime | None
) -> Conditions:
    """Later than `after`, and no later than `until`."""
    return [*([column > after] if after else []), *([column <= until] if until else [])]
