import pytest

from tests.jobs.web.fleets import Visitor


@pytest.fixture
def visitor(store):
    return Visitor(store)
