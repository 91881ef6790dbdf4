"""What a night and a weekly job cost for 100 agents of 200 runs a week."""

from functools import partial
from itertools import count

from benchmarks.inputs import as_of, run_records, write
from benchmarks.measuring import driftline, in_turns, ratio

AGENTS, A_WEEK = 100, 100 * 200


def hundred_agents(new_database):
    def jobs_after(weeks):
        """Yields the costs of ingest and the first night, and then of each night and weekly job."""
        database = new_database()
        past = run_records(A_WEEK * weeks, agents=AGENTS, start=-7 * weeks, end=0)
        yield driftline(database, "ingest", write("past.jsonl", past))
        yield driftline(database, "nightly", *as_of(0))
        driftline(database, "weekly", *as_of(0))  # freezes the baselines
        for today in count():
            new = run_records(A_WEEK // 7, agents=AGENTS, start=today, end=today + 1)
            driftline(database, "ingest", write("day.jsonl", new))
            yield driftline(database, "nightly", *as_of(today + 1))
            yield driftline(database, "weekly", *as_of(today + 1))

    short, long = jobs_after(3), jobs_after(30)
    ingest, first_night = next(short).seconds, next(short).seconds
    yield ratio("the first night after three weeks / their ingest", first_night, ingest)
    next(long), next(long)
    times = in_turns(*(partial(next, jobs) for jobs in (short, short, long, long)))
    for job, young, old in zip(("a night", "weekly"), times[:2], times[2:], strict=True):
        yield ratio(f"{job} for 100 agents / ingest of three weeks", young, ingest, at_most=2)
        yield ratio(f"{job} behind 30 weeks / behind 3", old, young, at_most=1.3)
