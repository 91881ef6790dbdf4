"""The command that measures the verdict on an agent's own runs."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated

import typer

from monitor.text.wording import percent, plural

from .output import print_json, say
from .session import Agent, AsJson, session_of
from .tables import print_table

if TYPE_CHECKING:
    from monitor.detectors.verdict.calibration import Calibration, Rate

commands = typer.Typer()

_ENOUGH_CATCHES = 0.8


@commands.command()
def calibrate(
    context: typer.Context,
    agent: Agent,
    trials: Annotated[int, typer.Option(min=1, metavar="N", help="Splits to judge.")] = 200,
    volume: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Runs a window. Default: the agent's.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Measure false alarms and catches on an agent's own runs."""
    from ..canary.calibrate import calibrate_agent

    session = session_of(context)
    done = calibrate_agent(
        session.store, session.config, agent, session.now(), trials=trials, volume=volume
    )
    if as_json:
        print_json(done)
        return
    found = done.calibration
    usual = plural(done.runs_per_window, "run")
    say(
        f"{agent} on {done.prompt_version} has about {usual} a window.",
        f"Drew {found.baseline_size} baseline runs and {found.window_size} candidates "
        f"from its newest {found.runs:,}, up to {plural(trials, 'time')} for each case.",
        "",
    )
    print_table(
        ("case", "drift reported", "95% interval"),
        ((story.text, *_figures(story.drift)) for story in found.stories),
    )
    if found.provisional_trials:
        say("", f"{found.provisional_trials} splits were too small for the test; the rule decided.")
    say("", f"Where nothing changed, {found.false_alarm_rate:.2%} is allowed.", *_advice(found))


def _advice(found: "Calibration") -> Iterator[str]:
    rates = {story.name: story.drift for story in found.stories}
    quiet = [rates[name] for name in ("random", "new-mix") if name in rates]
    if any(rate.low > found.false_alarm_rate for rate in quiet):
        yield "There are more false alarms than that. Logging `taskType` and `labels` can help."
    elif any(rate.rate > found.false_alarm_rate for rate in quiet):
        yield "That lies within the interval, so these false alarms may be chance."
    if "by-time" not in rates:
        yield "The runs are too few to split by time, which shows how real weeks differ."
    elif rates["by-time"].low > found.false_alarm_rate:
        yield (
            "Real weeks differ more than random splits do: the agent changed, or its work did in a "
            "way that is not logged. `driftline backfill` says what and when."
        )
    if any(story.is_fault and story.drift.high < _ENOUGH_CATCHES for story in found.stories):
        use = f"; {percent(found.tool_share)} of the runs use {found.tool}" if found.tool else ""
        yield (
            f"Some faults would often be missed{use}. A larger `window_days` has more runs, and "
            "--volume tries that."
        )


def _figures(rate: "Rate") -> tuple[str, str]:
    return f"{rate.rate:.1%} ({rate.count} of {rate.trials})", f"{rate.low:.1%} to {rate.high:.1%}"
