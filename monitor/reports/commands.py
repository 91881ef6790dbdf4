"""Commands for a person to copy. A name from a log stays one argument in a shell."""

import shlex

from monitor.model.results import Report
from monitor.text.wording import one_line


def show(report: Report) -> str:
    return f"driftline reports show {_argument(report.agent_name)}"


def accept(report: Report, drifted: Report) -> str:
    """`drifted` is the report itself, or one of its other versions."""
    option = ""
    if report.drifting != (report,):
        option = f"--prompt-version {_quoted(drifted.prompt_version or '')} "
    return f"driftline baseline accept {option}{_argument(report.agent_name)}"


def undo(agent: str) -> str:
    return f"driftline baseline undo {_argument(agent)}"


def _argument(name: str) -> str:
    return f"-- {_quoted(name)}" if name.startswith("-") else _quoted(name)


def _quoted(word: str) -> str:
    if one_line(word) == word:
        return shlex.quote(word)
    # Only $'…' can spell a control character on one line.
    spelled = (
        chr(byte) if 32 <= byte < 127 and chr(byte) not in "\\'" else f"\\x{byte:02x}"
        for byte in word.encode(errors="surrogatepass")
    )
    return f"$'{''.join(spelled)}'"
