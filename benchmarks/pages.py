"""Whether a page slows down as the history grows, and how large the static site gets."""

import time
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

from benchmarks.inputs import run_records
from benchmarks.measuring import Cost, Figure, driftline, in_turns, ratio

AGENTS = 500


def long_history(new_database):
    from monitor.jobs.web.app import create_app
    from monitor.reports.slugs import slug
    from monitor.store import Store
    from tests.jobs.web.fleets import backend_on

    def timed(client, address):
        started = time.perf_counter()
        assert client.get(address).status_code == 200
        return Cost(time.perf_counter() - started, 0)

    pages = {
        "fleet": "/",
        "agent": f"/agents/{slug('agent-0000')}",
        "report": "/reports/0-0",
        "list of reports": "/reports",
        "list of drift reports": "/reports?status=drift",
        "list with no match": "/reports?status=no-trajectory",
        "list of digests": "/digests",
    }
    with ExitStack() as stack:
        clients = []
        for weeks in (104, 10):
            store = stack.enter_context(Store(new_database()))
            _fill(store, weeks)
            clients.append(create_app(backend_on(store)).test_client())
        for name, address in pages.items():
            visits = (lambda c=client, a=address: timed(c, a) for client in clients)
            times = in_turns(*visits, rounds=15)
            yield ratio(f"{name}, {AGENTS} agents: two years / ten weeks", *times, at_most=2)


def static_site(new_database):
    from monitor.store import Store

    with Store(database := new_database()) as store:
        _fill(store, 104)
        # So that each agent has a version.
        store.add(run_records(AGENTS, agents=AGENTS, start=20, end=21))
    taken = driftline(database, "site", "site")
    sizes = [file.stat().st_size for file in Path("site").rglob("*") if file.is_file()]
    detail = f"{len(sizes):,} files in {taken.seconds:.0f} s"
    yield Figure(
        f"static site, {AGENTS} agents over two years", sum(sizes) / 1e6, "MB", detail=detail
    )


def many_versions(new_database):
    """Time a page of `site` as versions grow. One version's page must not read all the others."""
    from monitor.jobs.web.site import write_site
    from monitor.store import Store
    from tests.jobs.web.fleets import backend_on

    def a_page(versions):
        with Store(new_database()) as store:
            made = run_records(2 * versions, agents=1)
            store.add(run | {"promptVersion": f"v{n // 2}"} for n, run in enumerate(made))
            started = time.perf_counter()
            written = write_site(backend_on(store), Path(f"site-{versions}"))
        assert written.files > versions
        return 1000 * (time.perf_counter() - started) / written.files

    a_page(30)  # compiles the templates
    yield ratio(
        "a page of `site`, in ms: 6,000 versions / 300", a_page(6000), a_page(300), at_most=2
    )


def _fill(store, weeks):
    """Copies of two real reports, so that they have a real size. One in fifty shows drift."""
    from msgspec.structs import replace

    from monitor.config.settings import Config
    from monitor.jobs.canary.agent_report import judge_agent
    from monitor.store.canary import reports
    from tests.builders import day

    store.add(run_records(60, agents=1))
    store.add(run_records(40, agents=1, start=7, end=14))
    store.add(run_records(40, agents=1, start=14, end=21, broken="read"))
    steady, drifted = (judge_agent(store, Config(), "agent-0000", day(on)) for on in (14, 21))
    for back in reversed(range(weeks)):
        end = day(21) - timedelta(weeks=back)
        start = end - timedelta(weeks=1)
        window = {"window_start": start, "candidates_from": start, "window_end": end}
        copies = [
            replace(
                steady if (n + back) % 50 else drifted,
                id=f"{n}-{back}",
                agent_name=f"agent-{n:04}",
                **window,
            )
            for n in range(AGENTS)
        ]
        with store.write() as tx:
            reports.save(tx, copies)
