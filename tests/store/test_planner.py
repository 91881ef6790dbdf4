import pytest

from monitor.config.settings import Config
from monitor.jobs.audits.nightly import nightly
from monitor.model.records import Recall
from monitor.store import Store
from tests.builders import day

COUNTED = "SELECT reltuples FROM pg_class WHERE relname = 'events'"


@pytest.fixture
def url(postgres):
    with postgres.database() as url:
        yield url


@pytest.fixture(autouse=True)
def no_autovacuum(store):
    with store.write() as tx:
        tx.exec_driver_sql("ALTER TABLE events SET (autovacuum_enabled = false)")


def counted_after(store, numbers):
    """How many events the planner knows of, once these are added and audited."""
    common = {"agent_name": "bot", "query": "refund policy", "top_memory_id": "m1"}
    store.add([Recall(ts=day(1), session_id=f"s{number}", **common) for number in numbers])
    audited = nightly(store, Config(), day(2))
    assert (audited.failures, audited.audited.anchoring.events) == ((), len(numbers))
    with store.read() as tx:
        return tx.exec_driver_sql(COUNTED).scalar_one()


def test_statistics_are_taken_after_a_large_import_and_not_after_a_small_one(store):
    assert counted_after(store, range(10)) <= 0
    assert counted_after(store, range(10, 8000)) == 8000
    assert counted_after(store, range(8000, 8500)) == 8000


def test_a_role_that_may_not_take_statistics_still_audits(store, url):
    with store.write() as tx:
        tx.exec_driver_sql("CREATE ROLE tenant LOGIN IN ROLE pg_read_all_data, pg_write_all_data")
    with Store(url.replace("//driftline@", "//tenant@")) as tenants:
        assert counted_after(tenants, range(8000)) <= 0
