import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from urllib.request import Request, urlopen

from monitor.store import Store
from monitor.store.canary import reports
from tests.builders import varied, write_lines
from tests.faults.processes import PATIENCE, Process, until
from tests.faults.scenes import TICK, native, outcome, succeed, traces


def test_ingest_tick_and_serve_share_a_store_and_nothing_is_lost(url, monkeypatch):
    def ask(path, body=None):
        data, kind = body and json.dumps(body).encode(), {"Content-Type": "application/json"}
        with urlopen(Request(address + path, data, kind), timeout=PATIENCE) as answer:
            assert answer.status == 200

    def send():
        for number in count(1):
            for batch in traces([number]):
                ask("/v1/traces", batch)
            if ingests.done():
                break
        return number

    def read():
        while not ingests.done():
            for path in ("/api/status", "/api/reports", "/metrics"):
                ask(path)

    def tick():
        succeed(*TICK)
        while not ingests.done():
            succeed(*TICK)

    monkeypatch.setenv("DRIFTLINE_DB", url)
    files = write_lines("a.jsonl", native()), write_lines("b.jsonl", varied(600, 0, 21, agent="b"))
    succeed("db", "upgrade")
    with Process("serve", "--port", 0, "--json") as server, ThreadPoolExecutor(5) as pool:
        address = json.loads(until(lambda: server.text("out")))["url"]
        ingests = pool.submit(lambda: [succeed("ingest", file) for file in files])
        sent, *others = (pool.submit(each) for each in (send, read, tick))
        for each in (ingests, sent, *others):
            each.result()
        os.kill(server.pid, signal.SIGTERM)
        ended = server.end()
    assert (ended.code, ended.err) == (0, "")

    succeed(*TICK)  # for the runs that came after the last one
    stored = [json.loads(line) for line in outcome(url)["runs"]]
    calls = [len(r["trajectory"]["toolCalls"]) for r in stored if r["agentName"] == "traced"]
    assert (calls, len(stored)) == ([3] * sent.result(), 840 + sent.result())
    with Store(url) as store, store.read() as tx:
        judged = {each.agent_name: each.runs for each in reports.newest_of_each(tx)}
    assert {"bot": 40, "calm": 40, "b": 200}.items() <= judged.items()
