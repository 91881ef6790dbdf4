"""Where each agent stands, worst first."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta

from monitor.model.records import Value
from monitor.model.results import Report, worst_first
from monitor.reports.acceptances import Accepted, is_accepted

# The value of the `status` filter, and the group's look and label.
GROUPS = {
    "drift": ("drift", "Drifting"),
    "accepted": ("re-baselining", "Drift accepted"),
    "no-verdict": ("quiet", "No verdict"),
    "re-baselining": ("re-baselining", "Re-baselining"),
    "ok": ("ok", "Steady"),
    "unwatched": ("gap", "Not judged"),
}
_GRACE = timedelta(weeks=2)


class Standing(Value, frozen=True):
    agent: str
    report: Report | None  # the newest, unless it no longer speaks for the agent
    why_not: str = ""
    accepted: bool = False

    @property
    def group(self) -> str:
        if self.report is None:
            return "unwatched"
        if self.accepted:
            return "accepted"
        return self.report.condition if self.report.condition in GROUPS else "no-verdict"


def standings(
    agents: Sequence[str],
    newest: Mapping[str, Report],
    disabled: Collection[str],
    as_of: datetime,
    accepted: Accepted,
) -> list[Standing]:
    """An agent that the fleet's reports have left behind comes last, whatever it last did."""
    current, others = [], []
    for agent in agents:
        report = newest.get(agent)
        if agent in disabled:
            others.append(Standing(agent, None, "Disabled in the config"))
        elif report is None:
            others.append(Standing(agent, None, "No report yet"))
        elif as_of - report.window_end > max(_GRACE, report.window_end - report.window_start):
            others.append(Standing(agent, None, "No recent report"))
        else:
            current.append(report)
    judged = (Standing(r.agent_name, r, "", is_accepted(r, accepted)) for r in worst_first(current))
    return [*sorted(judged, key=lambda standing: standing.group != "drift"), *others]
