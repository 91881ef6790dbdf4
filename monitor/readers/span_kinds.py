"""What kind of work an OpenTelemetry span says that it is."""

from monitor.model.spans import Kind
from monitor.readers.coerce import Fields, word

MERGED_TOOLS = "(merged tools)"

_OPERATIONS: dict[str, Kind] = {
    **dict.fromkeys(("invoke_agent", "invoke_workflow"), "agent"),
    **dict.fromkeys(("chat", "generate_content", "text_completion", "call_llm"), "model"),
    "execute_tool": "tool",
}
_KINDS: dict[str, Kind] = {"agent": "agent", "workflow": "agent", "llm": "model", "tool": "tool"}
SIGNS = (  # all that `declared_kind` reads
    *("gen_ai.operation.name", "openinference.span.kind", "traceloop.span.kind"),
    *("llm.request.type", "mcp.method.name", "logfire.span_type", "gen_ai.tool.name", "tool.name"),
)


def declared_kind(attributes: Fields) -> Kind | None:
    get = attributes.get
    method = get("mcp.method.name")
    if method is not None and not (method == "tools/call" and get("gen_ai.tool.name")):
        return "mcp" if method == "tools/call" else "plain"
    if _is_bookkeeping(attributes):
        return "plain"
    operation, declared = get("gen_ai.operation.name"), get("openinference.span.kind")
    request = get("llm.request.type")
    kinds = (
        _OPERATIONS.get(word(operation)),
        _KINDS.get(word(declared)),
        _KINDS.get(word(get("traceloop.span.kind"))),
        "model" if request and word(request) not in ("embedding", "rerank") else None,
    )
    for kind in ("tool", "agent", "model"):
        if kind in kinds:
            return kind
    if operation or declared:
        return "plain"
    return "tool" if get("gen_ai.tool.name") else None


def _is_bookkeeping(attributes: Fields) -> bool:
    """ADK sums up parallel calls in one more span, and Logfire announces each span in another."""
    tool = attributes.get("gen_ai.tool.name") or attributes.get("tool.name")
    return tool == MERGED_TOOLS or attributes.get("logfire.span_type") == "pending_span"
