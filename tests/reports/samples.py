"""Short ways to write reports and digests."""

from datetime import timedelta

from monitor.model.evidence import Change, Context, Evidence, Example, Onset, Suspect, ToolPath
from monitor.model.results import BaselineSummary, Profile, Report, Spread
from monitor.reports.digest import Digest
from tests.builders import day

TODAY = 84


def profile(turns=4.0, runs=50):
    return Profile(runs, Spread(runs, turns, 1.0, turns - 1, turns, turns + 1), None, None, {}, {})


def baseline(kind="first", start=0, runs=50, complete=True):
    return BaselineSummary(kind, day(start), day(start + 7), complete, profile(runs=runs))


def report(agent="bot", status="ok", *, on=TODAY, **fields):
    """A report on the week that ends on day `on`."""
    usual = {
        "prompt_version": "v1",
        "message": f"Verdict: {status}.",
        "baseline": baseline(),
        "profile": profile(),
        "evaluated": 50,
        "runs": 50,
        "result": None,
        "method": "calibrated",
    }
    return Report(
        id=f"{agent}@{on}",
        agent_name=agent,
        status=status,
        baseline_id=None,
        window_start=day(on) - timedelta(weeks=1),
        window_end=day(on),
        **usual | fields,
    )


def evidence(tool="search", error="timed out", url="https://traces.example/r-7"):
    return Evidence(
        drifted=True,
        baseline_runs=50,
        candidate_runs=50,
        p_value=0.001,
        effect=1.0,
        changes=(
            Change("tool-failures", tool, 0.03, 0.62, "", f"`{tool}` fails in 62% (baseline 3%)"),
            Change("turns", None, 4, 9, "", "median turns: 9 (baseline 4)"),
        ),
        onset=Onset(day(79), "day", "since Wed 25 Mar 2026"),
        suspects=(Suspect("model", "small", "new model `small` in 70% of runs"),),
        context=(Context("score", 0.8, 0.8, False, "the quality score did not move"),),
        paths_before=(ToolPath((tool, "read"), 2, 0.8, 0.1),),
        paths_after=(ToolPath((tool,) * 3, 12, 0, 0.45), ToolPath((), 0, 0, 0.004)),
        examples=(Example("r-7", day(80), url, (tool,), 1, (error,)),),
    )


def digest(*reports, history=(), failures=(), timezone="UTC", simulated=False):
    return Digest(day(TODAY), timezone, "", reports, tuple(history), tuple(failures), simulated)
