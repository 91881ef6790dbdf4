"""Commands that weigh runs without recording anything."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Literal

import typer
from msgspec import to_builtins
from msgspec.structs import replace

from monitor.errors import InputError
from monitor.text.wording import percent, plural, quoted

from .output import print_json, say, write_bytes
from .session import Agent, AsJson, session_of
from .tables import print_table

if TYPE_CHECKING:
    from monitor.detectors.verdict.calibration import Calibration, Rate

commands = typer.Typer()

_USUALLY = 0.8


@commands.command()
def compare(
    context: typer.Context,
    agent: Agent,
    old: Annotated[str, typer.Argument(metavar="V1", help="The old version, as the baseline.")],
    new: Annotated[str, typer.Argument(metavar="V2", help="The new version.")],
    exit_on_drift: Annotated[
        bool,
        typer.Option(
            "--exit-on-drift",
            help="Exit with 1 on drift, a broken rule, or a clear fall in success or quality.",
        ),
    ] = False,
    form: Annotated[
        Literal["text", "markdown"], typer.Option("--format", help="markdown: for a pull request.")
    ] = "text",
    as_json: AsJson = False,
) -> None:
    """Show what changed between two prompt versions, task by task."""
    from monitor.reports.gate_text import gate_lines, gate_markdown
    from monitor.reports.text import evidence_lines

    from ..canary.compare import compare_as_gate
    from ..environments import choose_environments
    from ..recount import recount

    if old == new:
        raise InputError(f"{old} would be compared with itself; name two versions")
    if as_json and form != "text":
        raise InputError("give --json or --format markdown, not both")
    session = session_of(context)
    recount(session.store, session.config, session.now())
    choose_environments(session.store, session.config)
    with session.store.read() as tx:
        change, gate = compare_as_gate(tx, session.config, agent, old, new, session.now())
    fails = exit_on_drift and not gate.passed
    status = "drift" if change.differs or fails else "ok"
    details = evidence_lines(replace(change.evidence, sensitivity=None), session.config.zone)
    if as_json:
        print_json(
            {"agentName": agent, "status": status, **to_builtins(change), **to_builtins(gate)}
        )
    elif form == "markdown":
        title = f"{quoted(agent)}, {quoted(new)} against {quoted(old)}"
        write_bytes(gate_markdown(title, gate, details, change.diff).encode())
    else:
        but = ", but it fails the gate" if status == "ok" and not gate.passed else ""
        say(
            f"{agent}, {new} against {old}: {status}{but}",
            *([change.message] if gate.passed else []),
            "",
        )
        say(*gate_lines(gate), *details, "")
        if change.diff is None:
            say("`driftline versions add --prompt-file` records the prompts' texts, for a diff.")
        else:
            say(*change.diff.expandtabs(4).splitlines() or ["The prompts' texts are the same."])
    raise typer.Exit(1 if fails else 0)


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
    say("", f"Where nothing changed, {found.false_alarm_rate:.2%} is allowed.", *_reading(found))


def _reading(found: "Calibration") -> Iterator[str]:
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
    if any(story.is_fault and story.drift.high < _USUALLY for story in found.stories):
        use = f"; {percent(found.tool_share)} of the runs use {found.tool}" if found.tool else ""
        yield (
            f"Some faults would often be missed{use}. A larger `window_days` has more runs, and "
            "--volume tries that."
        )


def _figures(rate: "Rate") -> tuple[str, str]:
    return f"{rate.rate:.1%} ({rate.count} of {rate.trials})", f"{rate.low:.1%} to {rate.high:.1%}"
