"""Commands that probe an agent with fixed tasks."""

from typing import Annotated, Any

import msgspec
import typer
from msgspec.structs import replace
from typer.core import TyperGroup

from monitor.errors import InputError
from monitor.text.wording import listed, plural

from .output import print_json, say, warn, write_bytes
from .progress import progress_bar
from .session import Agent, AsJson, AsOf, session_of

_SHOWN_FAILURES = 5


class _RunByDefault(TyperGroup):
    """`probe AGENT` is short for `probe run AGENT`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        is_named = args and args[0] in (*self.commands, *ctx.help_option_names)
        return super().parse_args(ctx, args if is_named else ["run", *args])


commands = typer.Typer(
    name="probe",
    cls=_RunByDefault,
    help="Run fixed tasks against an agent. `probe AGENT` is short for `probe run AGENT`.",
)


@commands.command()
def run(
    context: typer.Context,
    agent: Agent,
    prompt_version: Annotated[
        str | None,
        typer.Option(metavar="V", help="The runs' version. Default: as configured, or as logged."),
    ] = None,
    as_of: AsOf = None,
    as_json: AsJson = False,
) -> None:
    """Run the agent's probe now, and store its runs. The word `run` can be left out."""
    from ..schedule.runner import Runner
    from ..schedule.signals import stopping_first

    session = session_of(context)
    probes = session.config.probes
    probe = next((each for each in probes if agent in (each.agent, each.name)), None)
    if probe is None:
        known = f"there is one for {listed([each.agent for each in probes])}" if probes else ""
        raise InputError(f"{agent} has no probe; {known or 'add a [[probes]] table to the config'}")
    if prompt_version is not None:
        probe = replace(probe, prompt_version=prompt_version)
        probe.read_options()  # checks the name
    start = session.as_of(as_of)
    runner = Runner(session.store, session.config, session.now, notify_at=None)
    with stopping_first(runner.stop), progress_bar() as show:
        probed = runner.probe(
            probe, start, lambda ended, total: show(f"{probe.name} {ended}/{total}", ended / total)
        )
    for task, error in probed.failures[:_SHOWN_FAILURES]:
        warn(f'warning: "{task}" failed: {error}')
    if as_json:
        print_json({"agentName": probe.name, "runs": probed.runs, "failed": len(probed.failures)})
    else:
        say(f"{probe.name}: {probed.summary}.")


@commands.command()
def suggest(
    context: typer.Context,
    agent: Agent,
    count: Annotated[int, typer.Option(min=1, max=1000, metavar="N", help="How many.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Print a task file: stored requests that cover the agent's tools and common paths."""
    from ..probes.suggest import suggest

    session = session_of(context)
    with session.store.read() as tx:
        chosen, uncovered = suggest(tx, agent, count, session.now())
    tasks = [{"task": r.task} | ({"taskType": r.task_type} if r.task_type else {}) for r in chosen]
    if as_json:
        print_json({"agentName": agent, "tasks": tasks, "uncoveredTools": uncovered})
        return
    write_bytes(msgspec.json.Encoder().encode_lines(tasks))
    if len(tasks) < count:
        warn(f"warning: {agent} has only {plural(len(tasks), 'request')} that can be sent again")
    if uncovered:
        warn(f"warning: none of these tasks called {listed(uncovered, 10)}; add some that do")
