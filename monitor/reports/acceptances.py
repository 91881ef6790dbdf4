"""Whether a report's drift has been accepted since. The report itself never changes."""

from monitor.model.digests import Accepted
from monitor.model.results import Report


def acceptable(report: Report) -> list[Report]:
    """List its versions in use with a change to accept: drift, or a fall that alerts."""
    return [each for each in report.live_verdicts if each.status == "drift" or each.fall]


def unaccepted(report: Report, accepted: Accepted) -> list[Report]:
    """Its drifting versions that still call for action."""
    return [
        each
        for each in report.drifting
        if (each.agent_name, each.prompt_version, each.window_end) not in accepted
    ]


def is_accepted(report: Report, accepted: Accepted) -> bool:
    return bool(report.drifting) and not unaccepted(report, accepted)


def state_of(report: Report, accepted: Accepted) -> str:
    """One word for the terminal, on this version alone."""
    is_settled = report.status == "drift" and report not in unaccepted(report, accepted)
    return "drift-accepted" if is_settled else report.reason or report.status


def condition_of(report: Report, accepted: Accepted) -> str:
    """The same for the agent, on all its versions in use."""
    return "drift-accepted" if is_accepted(report, accepted) else report.condition
