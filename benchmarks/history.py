"""What the jobs cost as history grows behind the same window."""

from functools import partial
from itertools import count

from benchmarks.inputs import as_of, event_records, run_records, write
from benchmarks.measuring import driftline, in_turns, ratio


def weekly_history(new_database):
    def store_with(weeks):
        database = new_database()
        past = run_records(3000 * weeks, start=-7 * weeks, end=0)
        driftline(database, "ingest", write("past.jsonl", past))
        driftline(database, "backfill")
        driftline(database, "ingest", write("week.jsonl", run_records(3000)))
        return database

    jobs = [partial(driftline, store_with(weeks), "weekly", *as_of(7)) for weeks in (50, 5)]
    times = in_turns(*jobs, rounds=5)
    yield ratio("weekly behind 50 weeks of runs and reports / behind 5", *times, at_most=1.3)


def nightly_history(new_database):
    def nights_after(days):
        database = new_database()
        past = event_records(5000 * days, start=-days, end=0)
        driftline(database, "ingest", write("past.jsonl", past))
        driftline(database, "nightly", *as_of(0))
        for today in count():
            new = event_records(5000, start=today, end=today + 1)
            driftline(database, "ingest", write("day.jsonl", new))
            yield driftline(database, "nightly", *as_of(today + 1))

    times = in_turns(*(partial(next, nights_after(days)) for days in (50, 5)), rounds=5)
    yield ratio("nightly behind 50 days of events / behind 5", *times, at_most=1.3)


def backfill_versions(new_database):
    """An agent that ships often: 30 declared versions a week, with three runs each."""

    def store_with(versions):
        weeks, database = versions // 30, new_database()
        runs = run_records(3 * versions, agents=1, start=-7 * weeks, end=0)
        driftline(database, "ingest", write("past.jsonl", _on_new_versions(runs)))
        return database

    jobs = [partial(driftline, store_with(versions), "backfill") for versions in (6000, 600)]
    yield ratio("backfill of 6,000 versions / of 600", *in_turns(*jobs), at_most=12)


def _on_new_versions(runs):
    for number, run in enumerate(runs):
        version = f"v{number // 3}"
        if number % 3 == 0:
            declared = {"version": version, "createdAt": run["startedAt"], "active": True}
            yield {"type": "promptVersion", "agentName": run["agentName"], **declared}
        yield run | {"promptVersion": version}
