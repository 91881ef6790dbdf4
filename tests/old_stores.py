"""Stores as each revision wrote them, on simulated runs, cut down to a few rows a table.

The files in store/stored/ never change. A new migration adds its own, with a row in every table.
"""

from pathlib import Path

from monitor.store.db import engines, upgrade

STORED = Path(__file__).parent / "store/stored"


def build(url, revision=None):
    revision = revision or upgrade.revisions()[-1]
    engine = engines.create_engine(engines.parse_url(url))
    try:
        upgrade.upgrade(engine, revision)
        with engine.begin() as tx:
            engines.begin(tx, write=True)
            for statement in (STORED / f"{revision}.sql").read_text("utf-8").splitlines():
                tx.connection.driver_connection.execute(statement)
    finally:
        engine.dispose()


def says_all(now, stored):
    """A value may have gained fields since, but has lost and changed none."""
    if isinstance(stored, dict):
        return isinstance(now, dict) and all(
            k in now and says_all(now[k], stored[k]) for k in stored
        )
    if isinstance(stored, list):
        return isinstance(now, list) and len(now) >= len(stored) and all(map(says_all, now, stored))
    return now == stored
