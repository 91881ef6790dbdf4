"""python -m benchmarks [--postgres] [NAME…]"""

import argparse
import subprocess
import sys
import tempfile
from contextlib import ExitStack, chdir
from importlib import import_module
from itertools import count

BENCHMARKS = {
    "help_text": "start_up",
    "native_ingest": "ingest",
    "other_runs": "ingest",
    "runs_with_content": "ingest",
    "against_the_release": "traces",
    "lock_share": "traces",
    "large_trace": "traces",
    "tenfold_input": "ingest",
    "small_files": "ingest",
    "four_senders": "receiver",
    "weekly_history": "history",
    "nightly_history": "history",
    "backfill_versions": "history",
    "hundred_agents": "nights",
    "thousand_agents": "fleet",
    "small_verdict": "verdict",
    "large_week": "verdict",
    "long_history": "pages",
    "static_site": "pages",
    "many_versions": "pages",
    "million_events": "audits",
    "stored_size": "sizes",
}


def run_one(name, on_postgres):
    """Targets are set for SQLite; Postgres is reported beside it."""
    benchmark = getattr(import_module(f"benchmarks.{BENCHMARKS[name]}"), name)
    with ExitStack() as stack:
        stack.enter_context(chdir(stack.enter_context(tempfile.TemporaryDirectory())))
        if on_postgres:
            from tests.postgres import Postgres, find_programs

            server = stack.enter_context(Postgres(find_programs(), durable=True))
        numbers = count()

        def new_database():
            return stack.enter_context(server.database()) if on_postgres else f"{next(numbers)}.db"

        figures = []
        for figure in benchmark(new_database):
            print(figure, flush=True)
            figures.append(figure)
    return on_postgres or all(figure.met for figure in figures)


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument("--postgres", action="store_true", help="use a throwaway Postgres")
    options = parser.parse_args()
    if unknown := set(options.names) - set(BENCHMARKS):
        parser.error(f"no such benchmark: {', '.join(unknown)}")
    if len(options.names) == 1:
        return not run_one(options.names[0], options.postgres)
    # A process each, so that one benchmark's memory does not count against the next.
    command = [sys.executable, "-m", "benchmarks", *["--postgres"] * options.postgres]
    return max(subprocess.call([*command, name]) for name in options.names or BENCHMARKS)


if __name__ == "__main__":
    sys.exit(main())
