"""How much room records take in the store, with their indexes."""

from pathlib import Path

from benchmarks.inputs import event_records, run_records, span_requests, with_content, write
from benchmarks.measuring import Figure, driftline


def stored_size(new_database):
    for what, count, made in (
        ("run", 150_000, run_records),
        ("run with arguments and results", 30_000, lambda n: with_content(run_records(n))),
        ("run that came as spans", 10_000, span_requests),
        ("recall or search event", 150_000, event_records),
    ):
        database = new_database()
        driftline(database, "db", "upgrade")
        empty = _bytes_in(database)
        driftline(database, "ingest", write("log.jsonl", made(count)))
        yield Figure(f"a stored {what}", (_bytes_in(database) - empty) / count, "B")


def _bytes_in(database):
    from monitor.store import Store

    if "://" not in database:
        return Path(database).stat().st_size
    with Store(database) as store, store.read() as tx:
        return tx.exec_driver_sql("SELECT pg_database_size(current_database())").scalar_one()
