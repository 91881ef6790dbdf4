"""The command that compares two prompt versions, and gates a change."""

from typing import Annotated, Literal

import typer
from msgspec import to_builtins
from msgspec.structs import replace

from monitor.errors import InputError
from monitor.text.wording import quoted

from .output import print_json, say, write_bytes
from .session import Agent, AsJson, session_of

commands = typer.Typer()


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
