from itertools import combinations
from random import Random

from monitor.jobs.canary.version_history import read_history
from monitor.store.runs import runs
from tests.builders import day, run


def test_the_history_answers_as_the_store_does(store):
    rng = Random(1)
    days = [(n, n + rng.randrange(4)) for n in range(8) for _ in range(3)]
    store.add([run(on, rng.choice(["a", None]), version=f"v{n}") for n, on in days])
    with store.read() as tx:
        history = read_history(tx, "bot", day(9))
        for since, before in combinations(map(day, range(10)), 2):
            assert history.activity(tx, since, before) == runs.activity(tx, "bot", before, since)
