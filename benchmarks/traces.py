"""What it costs to take in spans."""

import sys
import time
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from benchmarks.inputs import WORDS, span_requests, write
from benchmarks.measuring import cost, driftline, in_turns, ratio
from tests import parts, spans

RELEASED = "import sys; sys.path.insert(0, 'release'); from monitor.jobs.cli import main; main()"


def against_the_release(new_database):
    if not parts.unpack_release(parts.RELEASES[0], Path("release")):
        raise SystemExit("the first release is not in this clone's history")

    def ingest(program, file):
        return program(new_database(), "ingest", file)

    for what, with_messages in (("traces", False), ("traces with messages", True)):
        file = write("spans.jsonl", span_requests(10_000, with_messages=with_messages))
        times = in_turns(
            *(partial(ingest, each, file) for each in (driftline, _released)), rounds=1
        )
        yield ratio(f"ingest of 10,000 OTLP {what} / the first release", *times, at_most=0.6)


def _released(database, *arguments):
    return cost(sys.executable, "-c", RELEASED, "--db", database, *arguments)


def lock_share(new_database):
    from monitor.store import Store

    class Timed(Store):
        held = 0

        @contextmanager
        def write(self, **how):
            started = time.perf_counter()
            with super().write(**how) as tx:
                yield tx
            self.held += time.perf_counter() - started

    file = write("spans.jsonl", span_requests(10_000))
    with Timed(new_database()) as store:
        whole = _seconds_to_ingest(store, file)
    yield ratio("OTLP ingest: holding the writers' lock / all", store.held, whole, at_most=0.2)


def large_trace(new_database):
    """Ten more spans, twenty times over."""
    from monitor.store import Store

    def more(first, count):
        made = (
            spans.tool(n, "read", {"n": n}, " ".join(WORDS)) for n in range(first, first + count)
        )
        return write("spans.jsonl", [spans.batch(*made)])

    seconds, written = [], []
    for size in (20_000, 2000):
        with Store(new_database()) as store:
            _seconds_to_ingest(store, write("spans.jsonl", [spans.batch(spans.root())]))
            _seconds_to_ingest(store, more(1, size))
            each, bytes_written = [], 0
            for first in range(size + 1, size + 201, 10):
                file, before = more(first, 10), _bytes_written(store)
                each.append(_seconds_to_ingest(store, file))
                bytes_written += _bytes_written(store) - before
            seconds.append(sum(each))
            written.append(bytes_written)
    what = "ten more spans for a trace of 20,000 / of 2,000"
    yield ratio(f"{what}: time", *seconds, at_most=3)
    yield ratio(f"{what}: bytes written", *written, at_most=3)


def _seconds_to_ingest(store, file):
    from monitor.config.settings import Config
    from monitor.jobs.ingest.job import ingest
    from monitor.jobs.ingest.paths import locate

    started = time.perf_counter()
    ingest(store, Config(), locate([file]), datetime.now(UTC))
    return time.perf_counter() - started


def _bytes_written(store):
    """To Postgres's log, or by this process, as Linux counts them."""
    if "://" in store.location:
        with store.read() as tx:
            return int(
                tx.exec_driver_sql("SELECT pg_current_wal_insert_lsn() - '0/0'").scalar_one()
            )
    counters = dict(line.split(": ") for line in Path("/proc/self/io").read_text().splitlines())
    return int(counters["wchar"])
