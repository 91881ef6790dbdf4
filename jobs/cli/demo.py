"""The command that shows driftline at work on simulated agents."""

import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from monitor.text.wording import plural

from .output import print_json, say
from .progress import progress_bar
from .session import AsJson, session_of
from .tables import print_table

commands = typer.Typer()

_MARKS = {"ok": ".", "drift": "D", "quiet": "q"}
_LEGEND = "One mark a week:  . ok   D drift   q quiet   - no verdict"
_TO_TRY = ("status", "reports show code-reviewer", "findings list", "probe code-reviewer")


@commands.command()
def demo(
    context: typer.Context,
    folder: Annotated[
        Path, typer.Option("--dir", metavar="DIR", help="A new folder, or an earlier demo's.")
    ] = Path("driftline-demo"),
    as_json: AsJson = False,
) -> None:
    """Try driftline on simulated agents. Your own store and config are not used."""
    from ..demo.folder import CONFIG
    from ..demo.job import run_demo
    from ..demo.stories import WEEKS

    folder = folder.expanduser()
    with progress_bar() as show:
        done = run_demo(folder, session_of(context).now, show)
    if as_json:
        print_json(done)
        return
    fleet = plural(len(done.agents), "agent")
    say(f"Simulated {plural(done.runs, 'run')} of {fleet} over {WEEKS} weeks, and judged them.", "")
    print_table(
        ("agent", "each week", "now", "what was simulated"),
        (
            (
                agent.agent_name,
                "".join(_MARKS.get(week, "-") for week in agent.weeks),
                agent.weeks[-1],
                agent.story,
            )
            for agent in done.agents
        ),
    )
    driftline = f"{_program()} --config {shlex.quote(str(folder / CONFIG))}"
    say("", _LEGEND, "", "The nightly audits found:")
    say(*(f"  {finding.agent_name}: {finding.message}" for finding in done.findings))
    say("", "Try:", *(f"  {driftline} {command}" for command in _TO_TRY))
    say(
        "",
        f"Mails:  {' and '.join(done.mails.values())}",
        f"Digest: {done.digest}",
        f"Pages:  {driftline} serve",
    )


def _program() -> str:
    """After `make demo` it lives in a venv that is not on the PATH."""
    is_off_path = Path(sys.argv[0]).stem == "driftline" and not shutil.which("driftline")
    return shlex.quote(sys.argv[0]) if is_off_path else "driftline"
