"""What a night and a weekly job cost for 100 agents of 200 runs a week."""

from functools import partial
from itertools import count

from benchmarks.inputs import as_of, lifelike, run_records, write
from benchmarks.measuring import driftline, in_turns, ratio

AGENTS, A_WEEK = 100, 100 * 200
JOBS = "a night", "weekly"


def hundred_agents(new_database):
    yield from _against_ingest(new_database, "100 agents", iter)
    yield from _against_ingest(new_database, "100 agents with content", lifelike)
    short, long = (_jobs(new_database(), _past(weeks, iter), iter) for weeks in (3, 30))
    next(short), next(long)
    times = in_turns(*(partial(next, jobs) for jobs in (short, short, long, long)))
    for job, young, old in zip(JOBS, times[:2], times[2:], strict=True):
        yield ratio(f"{job} behind 30 weeks / behind 3", old, young, at_most=1.3)


def _against_ingest(new_database, fleet, altered):
    past = _past(3, altered)
    jobs = _jobs(new_database(), past, altered)
    first_night, next_job = next(jobs).seconds, partial(next, jobs)
    ingest, *times = in_turns(lambda: driftline(new_database(), "ingest", past), next_job, next_job)
    yield ratio(f"the first night for {fleet} / ingest of three weeks", first_night, ingest)
    for job, time in zip(JOBS, times, strict=True):
        yield ratio(f"{job} for {fleet} / ingest of three weeks", time, ingest, at_most=2)


def _past(weeks, altered):
    runs = run_records(A_WEEK * weeks, agents=AGENTS, start=-7 * weeks, end=0)
    return write(f"{weeks} weeks.jsonl", altered(runs))


def _jobs(database, past, altered):
    """Yield the cost of the first night, and then of each night and weekly job in turn."""
    driftline(database, "ingest", past)
    first_night = driftline(database, "nightly", *as_of(0))
    driftline(database, "weekly", *as_of(0))  # freezes the baselines
    yield first_night
    for today in count():
        new = run_records(A_WEEK // 7, agents=AGENTS, start=today, end=today + 1)
        driftline(database, "ingest", write("day.jsonl", altered(new)))
        yield driftline(database, "nightly", *as_of(today + 1))
        yield driftline(database, "weekly", *as_of(today + 1))
