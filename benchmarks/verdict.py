"""What a verdict costs."""

import time

from benchmarks.inputs import as_of, lifelike, run_records, write
from benchmarks.measuring import Cost, Figure, driftline, in_turns, ratio


def small_verdict(new_database):
    """In one process, as starting Python would swamp both. The runs have content."""
    from monitor.config.settings import Config
    from monitor.jobs.canary.agent_report import judge_agent
    from monitor.jobs.ingest.job import ingest
    from monitor.jobs.ingest.paths import locate
    from monitor.store import Store
    from tests.builders import day

    def timed(action):
        started = time.process_time()
        action()
        return Cost(time.process_time() - started, 0)

    def ingesting():
        with Store(new_database()) as empty:
            return timed(lambda: ingest(empty, Config(), locate([file]), day(7)))

    file = write("2000.jsonl", lifelike(run_records(2000)))
    for week, broken in (("quiet", None), ("drifted", "read")):
        with Store(new_database()) as store:
            store.add(lifelike(run_records(60, agents=1)))
            store.add(lifelike(run_records(40, agents=1, start=7, end=14, broken=broken)))

            def judging(store=store):
                return timed(lambda: judge_agent(store, Config(), "agent-0000", day(14)))

            times = in_turns(judging, ingesting, rounds=9)
        yield ratio(f"a {week} verdict on 60 + 40 runs / ingest of 2,000", *times, at_most=1)


def large_week(new_database):
    database = new_database()
    weeks = (
        run_records(5000, agents=1),
        run_records(300_000, agents=1, start=7, end=14, broken="send"),
    )
    driftline(database, "ingest", write("large.jsonl", *map(lifelike, weeks)))
    taken = driftline(database, "weekly", *as_of(14))
    detail = f"{taken.seconds:.1f} s"
    yield Figure("weekly on 300,000 runs of one agent", taken.megabytes, "MB", 500, detail=detail)
