"""What counts as a failure, in every format."""

import re
from typing import Any, NamedTuple

from monitor.model.records import Outcome
from monitor.readers.coerce import Fields, arguments, fields, first, flag, name, word

# Exceptions with which frameworks pause a run, or hand it to another agent.
_SIGNALS = (
    *("GraphInterrupt", "NodeInterrupt", "Interrupt", "GraphBubbleUp", "GraphDrained"),  # LangGraph
    "ParentCommand",
    *("ApprovalRequired", "CallDeferred"),  # pydantic-ai
    *("InterruptException", "WaitingForEvent", "HumanFeedbackPending"),
)
_CONTROL_FLOW = re.compile(
    rf"[(\[]?(?:<class ')?(?:\w+\.)*(?:{'|'.join(_SIGNALS)})(?:[(:']|$)"
    r"|Command\((?:graph|update|goto)="  # a ParentCommand's message
    # What Claude Code, LangChain, OpenAI Agents and ADK answer for a call that is not approved.
    r"|\[Request interrupted by user|The user doesn't want to (?:proceed|take this action)"
    r"|Claude requested permissions to |User rejected the tool call|Tool execution was not approved"
    r'|(?:\{"error": ")?This tool call (?:requires confirmation|is rejected)'
)
_EXIT_CODES = ("exit_code", "returncode", "return_code", "exit_status")
_STREAMS = {"stdout", "stderr", "output", "aggregated_output", "command"}
# Frameworks and tracers put a result in an object of their own, with nothing else of substance.
_INSIDE = ("output", "result", "response", "value")
_ENVELOPE = {*_INSIDE, "type", "kwargs", "id", "name"}
_STRUCTURED = re.compile(r'\s*"?[{\[]')
_MAY_HOLD_A_FLAG = re.compile("rror|xit|eturn_?[cC]ode|timeout")
_SHELL_HEADER = re.compile(r"^(?:Exit code:|Process exited with code) (-?\d+)\s*$", re.MULTILINE)
_FAILED_REPR = re.compile(r"\b(?:isError|is_error)=True\b|tool_call_id='[^']*',? status='error'")


class Ending(NamedTuple):
    """How a span ended, by its own account."""

    outcome: Outcome = "unknown"
    error_class: str | None = None
    error_message: str | None = None

    def span_fields(self) -> dict[str, Any]:
        """Make the fields of a span that is not a tool's."""
        if self.outcome == "error":
            return {} if is_control_flow(*self[1:]) else self._asdict()
        return {"outcome": "success"} if self.outcome == "success" else {}


def is_control_flow(error_class: str | None, message: str | None) -> bool:
    """Whether what was logged as an error is an interrupt, approval, deferral or hand-off."""
    if message and message.startswith("Traceback"):
        message = message.rstrip().rpartition("\n")[2]
    return any(_CONTROL_FLOW.match(each) for each in (error_class, message) if each)


def of_flag(is_error: Any) -> Outcome:
    answer = flag(is_error)
    return "unknown" if answer is None else "error" if answer else "success"


def of_exit_code(code: Any) -> Outcome:
    digits = (name(code) or "").removeprefix("-")
    return "unknown" if not digits.isdecimal() else "success" if digits == "0" else "error"


def of_row(call: Fields) -> Outcome:
    """Read how a call ended from the columns that a home-made log may give it."""
    status, error = word(call.get("status")), call.get("error")
    stated = (
        of_flag(first(call, "is_error", "error", "failed")),
        of_exit_code(call.get("exit_code")),
        {True: "success", False: "error", None: "unknown"}[flag(first(call, "success", "ok"))],
        "error"
        if status in ("error", "failed")
        else "success"
        if status in ("ok", "success")
        else "unknown",
    )
    has_message = bool(error) and flag(error) is None
    if "error" in stated or has_message or _is_flagged(arguments(first(call, *_INSIDE))):
        return "unknown" if is_control_flow(None, name(error)) else "error"
    return "success" if "success" in stated else "unknown"


def of_command(result: str) -> Outcome:
    """Read the exit code in the header that Codex puts before a command's output."""
    header, has_output, _ = result[:1000].partition("Output:")
    stated = _SHELL_HEADER.search(header) if has_output else None
    return of_exit_code(stated[1]) if stated else "unknown"


def reports_failure(result: str) -> bool:
    """Whether a result says in a structured way that its call failed. Prose never does."""
    if result.startswith(("CallToolResult(", "ToolMessage(", "meta=", "content=")):
        return bool(_FAILED_REPR.search(result))
    if not _STRUCTURED.match(result):
        return "Output:" in result and of_command(result) == "error"
    return bool(_MAY_HOLD_A_FLAG.search(result)) and _is_flagged(arguments(result))


def _is_flagged(value: Any) -> bool:
    if type(value) is list:  # one for each command; any other list is data
        return any(_command_failed(fields(each)) for each in value if type(each) is dict)
    row = fields(value) if type(value) is dict else {}
    if "jsonrpc" in row:
        return "error" in row or _is_flagged(row.get("result"))
    if row.keys() >= {"type", "value"} and row["type"] in ("error-text", "error-json"):  # AI SDK
        return True
    if row.keys() <= _ENVELOPE and any(_is_flagged(row[key]) for key in _INSIDE if key in row):
        return True
    is_message = "content" in row or "tool_use_id" in row
    has_status = is_message and word(row.get("status")) == "error"
    return has_status or bool(flag(row.get("is_error"))) or _command_failed(row)


def _command_failed(row: Fields) -> bool:
    """An exit code among other data may be that of something which the tool only looked up."""
    if len(row) > 1 and row.keys().isdisjoint(_STREAMS):
        return False
    ending = fields(first(row, "outcome", "metadata"))
    code = first(row | ending, *_EXIT_CODES)
    return ending.get("type") == "timeout" or of_exit_code(code) == "error"
