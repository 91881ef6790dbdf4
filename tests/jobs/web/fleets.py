"""Small simulated fleets, and ways to read their pages."""

from html.parser import HTMLParser

from msgspec.structs import replace

from monitor.config.settings import Config
from monitor.jobs.canary.weekly import weekly
from monitor.jobs.web.app import create_app
from monitor.jobs.web.backend import Backend
from monitor.model.records import ToolCall, Trace
from monitor.store.canary import reports
from tests.builders import day, varied
from tests.reports.samples import report
from tests.stored import all_incidents

SCRIPT = "<script>alert(1)</script>"
ODD_NAMES = ("a/b", "..", SCRIPT, "日本語", "Bot", "bot", "x" * 300)


def backend_on(store, today=14.5, **settings):
    return Backend(store, Config(**settings), lambda: day(today))


def judge(store, agent, on, **settings):
    (judged,) = weekly(store, Config(**settings), day(on), agent=agent).reports
    return judged


def drifting(store, agent="bot", version="v1", tool="read", **settings):
    """The report on an agent whose `tool` began to fail in its second week."""

    def renamed(run, number):
        calls = tuple(
            ToolCall(
                tool if call.tool == "read" else call.tool,
                call.outcome,
                args={"page": number},
                error_message="no answer" if call.outcome == "error" else None,
            )
            for call in run.trace.tool_calls
        )
        return replace(run, id=f"{agent}/{number}", trajectory=Trace(1, len(calls), calls))

    names = {"agent": agent, "version": version}
    made = varied(36, -1, **names) + varied(24, 7, 14, broken="read", **names)
    store.add([renamed(run, number) for number, run in enumerate(made)])
    return judge(store, agent, 14, **settings)


def made_up_reports(store, agents, weeks):
    """Reports without runs, ending on day 728. One in ten shows drift."""
    for week in range(104 - weeks, 104):
        batch = [
            report(f"agent-{n}", "ok" if (n + week) % 10 else "drift", on=7 * (week + 1))
            for n in range(agents)
        ]
        with store.write() as tx:
            reports.save(tx, [replace(each, id=each.id.replace("@", "-")) for each in batch])


class Document(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.pieces = [], []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        if self.cdata_elem != "style":
            self.pieces.append(data)

    @property
    def text(self):
        return " ".join("".join(self.pieces).split())

    @property
    def links(self):
        found = (attrs.get("href") for _, attrs in self.tags)
        return [link for link in found if link and not link.startswith(("#", "data:", "http"))]

    def all(self, name):
        return [attrs for tag, attrs in self.tags if tag == name]


class Visitor:
    def __init__(self, store, **settings):
        self.client = create_app(backend_on(store, **settings)).test_client()

    def open(self, address, status=200):
        response = self.client.get(address)
        assert response.status_code == status, address
        return Document(response.text)

    def press(self, page, action, **fields):
        hidden = {i["name"]: i["value"] for i in page.all("input") if i.get("type") == "hidden"}
        (address,) = (f["action"] for f in page.all("form") if f["action"].endswith(action))
        return self.client.post(address, data=hidden | fields)

    def follow(self, page, part):
        """Open the first link that has `part` in its address."""
        return self.open(next(link for link in page.links if part in link))

    def accept(self, page, **fields):
        return self.press(self.follow(page, "/accept"), "accept", **fields)


def first_run(page):
    return next(link for link in page.links if "/runs/" in link)


def only_incident(store):
    (found,) = all_incidents(store)
    return found
