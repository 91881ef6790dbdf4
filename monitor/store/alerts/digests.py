"""Each window's digest, as it was when it went out."""

from datetime import datetime

import msgspec
import sqlalchemy as sa

from monitor.model.digests import Digest
from monitor.store.db.bulk import upsert
from monitor.store.db.columns import to_json
from monitor.store.db.schema import digests


def save(tx: sa.Connection, digest: Digest) -> None:
    upsert(tx, digests, {"as_of": digest.as_of, "body": to_json(digest)})


def get(tx: sa.Connection, as_of: datetime) -> Digest | None:
    body = tx.scalar(sa.select(digests.c.body).where(digests.c.as_of == as_of))
    return None if body is None else msgspec.json.decode(body, type=Digest)
