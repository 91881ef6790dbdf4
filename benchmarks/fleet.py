"""What the weekly job costs for 1,000 agents of 100 runs a week."""

from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta

from benchmarks.inputs import as_of, run_records, write
from benchmarks.measuring import Figure, driftline, ratio
from tests.builders import day

AGENTS, WEEKS = 1000, 20


def thousand_agents(new_database):
    database = new_database()
    runs = run_records(100 * AGENTS * WEEKS, agents=AGENTS, end=7 * WEEKS)
    ingest = driftline(database, "ingest", write("fleet.jsonl", runs))
    freezing = driftline(database, "weekly", *as_of(21))
    with ProcessPoolExecutor(1) as elsewhere:  # keeps this process small
        elsewhere.submit(_repeat_reports, database).result()
    steady = driftline(database, "weekly", *as_of(7 * WEEKS))
    for week, taken in (("as baselines freeze", freezing), (f"in week {WEEKS}", steady)):
        what = f"weekly for 1,000 agents {week}"
        yield ratio(f"{what} / ingest of {WEEKS} weeks", taken.seconds, ingest.seconds, at_most=1)
        yield Figure(f"{what}: memory", taken.megabytes, "MB", at_most=500)


def _repeat_reports(database):
    """Gives the digest its trends, in much less time than judging every week would take."""
    from msgspec.structs import replace

    from monitor.store import Store
    from monitor.store.canary import reports

    def moved(report, weeks):
        later = timedelta(weeks=weeks)
        start, end = report.window_start + later, report.window_end + later
        return replace(report, id=f"{report.id}-{weeks}", window_start=start, window_end=end)

    with Store(database) as store, store.write() as tx:
        third_week = reports.of_window(tx, day(21))
        for weeks in range(1, WEEKS - 3):
            reports.save(tx, [moved(report, weeks) for report in third_week])
