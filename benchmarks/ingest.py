"""What reading logs costs. For runs of your own: python -m benchmarks.ingest FOLDER"""

import argparse
import sys
from contextlib import chdir
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from benchmarks import corpus, inputs
from benchmarks.inputs import run_records, span_requests, write
from benchmarks.measuring import Figure, cost, costs_in_turns, driftline, in_turns, ratio

BARE = Path(__file__).with_name("bare_ingest.py")


def native_ingest(new_database):
    file = write("runs.jsonl", run_records(300_000))
    times = _against_bare(new_database, file, rounds=3)
    yield ratio("ingest of 300,000 runs / bare script", *times, at_most=1.5)


def other_runs(new_database):
    for what, count, altered in (
        ("with random ids", 300_000, inputs.with_random_ids),
        ("without ids", 150_000, inputs.without_ids),
    ):
        file = write("runs.jsonl", altered(run_records(count)))
        times = _against_bare(new_database, file, rounds=1)
        yield ratio(f"ingest of {count:,} runs {what} / bare script", *times)


def runs_with_content(new_database):
    for what, altered in (
        ("with arguments and results", inputs.with_content),
        ("with requests, answers and secrets", inputs.lifelike),
    ):
        file = write("runs.jsonl", altered(run_records(100_000)))
        times = _against_bare(new_database, file, rounds=3)
        yield ratio(f"ingest of 100,000 runs {what} / bare script", *times, at_most=3)


def runs_of(folder):
    file = write("runs.jsonl", corpus.repeated(folder, 100_000))
    times = _against_bare(lambda: f"{uuid4()}.db", file, rounds=3)
    return ratio(f"ingest of 100,000 runs from {folder.name} / bare script", *times, at_most=2)


def tenfold_input(new_database):
    for what, count, made in (
        ("native runs", 100_000, run_records),
        ("OTLP traces", 5000, span_requests),
    ):
        files = [write(f"{size}.jsonl", made(size)) for size in (count, 10 * count)]
        small, large = costs_in_turns(*(partial(_ingest, new_database, file) for file in files))
        what = f"ingest of {10 * count:,} {what}"
        yield ratio(f"{what} / of a tenth: time", large.seconds, small.seconds, at_most=12)
        yield ratio(f"{what} / of a tenth: memory", large.megabytes, small.megabytes, at_most=1.3)
        yield Figure(f"{what}: memory", large.megabytes, "MB", at_most=300)


def small_files(new_database):
    for what, count, made, each in (
        ("native runs", 20_000, run_records, 10),
        ("native runs", 5000, run_records, 1),
        ("runs with arguments", 5000, lambda count: inputs.with_content(run_records(count)), 1),
    ):
        whole, folder = write("whole.jsonl", made(count)), Path(f"{what} {each}")
        folder.mkdir()
        records = made(count)
        for number in range(count // each):
            write(folder / f"{number:05}.jsonl", islice(records, each))
        times = in_turns(*(partial(_ingest, new_database, path) for path in (folder, whole)))
        yield ratio(f"{count:,} {what} in files of {each} / in one file", *times, at_most=2)


def _ingest(new_database, file):
    return driftline(new_database(), "ingest", file)


def _against_bare(new_database, file, rounds):
    def bare():
        with TemporaryDirectory(dir=".") as folder:
            return cost(sys.executable, BARE, file, Path(folder, "bare.db"))

    return in_turns(partial(_ingest, new_database, file), bare, rounds=rounds)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.ingest", description=__doc__)
    parser.add_argument("folder", type=Path, help="its runs are repeated")
    folder = parser.parse_args().folder.resolve()
    if not any(corpus.repeated(folder, 1)):
        parser.error(f"{folder} has no .jsonl or .jsonl.gz file of runs")
    with TemporaryDirectory() as scratch, chdir(scratch):
        print(figure := runs_of(folder))
    return not figure.met


if __name__ == "__main__":
    sys.exit(main())
