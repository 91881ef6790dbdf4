"""The outcome of a gate, as plain text and as Markdown for a pull request."""

import re
from collections.abc import Callable, Sequence

from monitor.detectors.gate import Gate, ToolCount
from monitor.reports.phrases import capital, first_lines
from monitor.reports.text import task_path
from monitor.text.wording import ellipsized, one_line, plural, quoted

_SHOWN = 20
_BLOCK_LINES, _LINE_LENGTH = 80, 200  # GitHub takes a comment of up to 65,536 characters
_CODE_OR_MARK = re.compile(r"(`[^`]+`)|([\\`*_\[\]<>&~|$#!])")

_Item = tuple[str, ...]  # a line, and those under it


def gate_lines(gate: Gate) -> list[str]:
    lines = []
    for heading, items in _sections(gate, str):
        lines.append(heading)
        for first, *rest in items:
            lines += [f"  {first}", *(f"    {line}" for line in rest)]
    return [one_line(line) for line in lines]


def gate_markdown(title: str, gate: Gate, details: Sequence[str], diff: str | None = None) -> str:
    """Text from logs stands in code, where it can be no link, mention or markup."""
    lines = [f"### {_escaped(title)}: {'passed' if gate.passed else 'failed'}"]
    for heading, items in _sections(gate, _code):
        lines += ["", f"**{heading}**", ""]
        for first, *rest in items:
            lines += [f"- {_escaped(first)}", *(f"  - {_escaped(line)}" for line in rest)]
    lines += _folded("The evidence", "text", details)
    lines += _folded("The prompt", "diff", diff.expandtabs(4).splitlines()) if diff else []
    return "\n".join(lines) + "\n"


def _sections(gate: Gate, verbatim: Callable[[str], str]) -> list[tuple[str, list[_Item]]]:
    tasks: list[_Item] = [
        (
            verbatim(change.task),
            f"before: {verbatim(task_path(change.before))}",
            f"after:  {verbatim(task_path(change.after))}",
        )
        for change in gate.tasks
    ]
    if more := len(tasks[_SHOWN:]):
        tasks[_SHOWN:] = [(f"… and {more:,} more",)]
    if not gate.paired_tasks:
        tasks = [("No task was run by both, so runs were not paired; log each run's `task`",)]
    paired = f": {len(gate.tasks):,} of {gate.paired_tasks:,}" if gate.paired_tasks else ""
    sections: dict[str, list[_Item]] = {
        "Why it fails": [(capital(reason.text),) for reason in gate.reasons],
        "Tools that only the new version called": _tools(gate.new_tools),
        "Tools that only the old version called": _tools(gate.dropped_tools),
        "What a pass on these runs is worth": [(capital(text),) for text in gate.sensitivity],
        f"Tasks that differ{paired}": tasks or [("None",)],
    }
    return [(heading, items) for heading, items in sections.items() if items]


def _tools(counts: Sequence[ToolCount]) -> list[_Item]:
    return [(f"{quoted(each.tool)}, in {plural(each.runs, 'run')}",) for each in counts]


def _code(text: str) -> str:
    return "`" + ellipsized(text, 2 * _LINE_LENGTH).replace("`", "'") + "`"


def _escaped(phrase: str) -> str:
    """Keep a phrase's code spans, and disarm all other marks."""
    return _CODE_OR_MARK.sub(lambda found: found[1] or "\\" + found[2], one_line(phrase))


def _folded(summary: str, language: str, lines: Sequence[str]) -> list[str]:
    shown = [ellipsized(one_line(line), _LINE_LENGTH) for line in first_lines(lines, _BLOCK_LINES)]
    fence = "``" + max(re.findall("`+", " ".join(shown)), key=len, default="`")
    return [
        "",
        f"<details><summary>{summary}</summary>",
        "",
        fence + language,
        *shown,
        fence,
        "",
        "</details>",
    ]
