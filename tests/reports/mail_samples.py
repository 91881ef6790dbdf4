"""Short ways to write incidents and their cases."""

from monitor.model.findings import Finding, Sighting
from monitor.model.incidents import Incident
from monitor.reports.mail import Case
from tests.builders import day
from tests.reports.samples import TODAY, evidence, report


def incident(agent="bot", kind="drift", **fields):
    usual = {
        "id": "inc-1",
        "subject": "v1",
        "title": "search is failing",
        "message": "As the incident has it.",
        "opened_at": day(TODAY - 7),
    }
    return Incident(kind=kind, agent_name=agent, **usual | fields)


def drift(agent="bot", tool="search", *, weeks=3, shown=None, **fields):
    newest = report(agent, "drift", evidence=shown or evidence(tool, f"{tool}: timed out"))
    history = tuple(report(agent, on=TODAY - 7 * back) for back in range(1, weeks + 1))
    return Case(incident(agent, **{"title": f"{tool} is failing"} | fields), newest, None, history)


def finding(agent="bot", name="web", id="f-1"):
    seen = Sighting(kind="search-collapse", subject=name, at=day(80), detail=name, run_id="r-9")
    return Finding(
        id=id,
        kind="search-collapse",
        agent_name=agent,
        subject=name,
        status="open",
        alerts=True,
        count=3,
        saved=0,
        first_seen=day(79),
        last_seen=day(80),
        message=f"`{name}` returns the same hits.",
        advice="Check the engine.",
        examples=(seen,),
    )
