"""The Vercel AI SDK's own `ai.*` attributes, put in GenAI's terms."""

from monitor.readers.coerce import Fields, fields, first, items, word

OPERATION = "ai.operationId"
_OPERATIONS = {
    **dict.fromkeys(("generatetext", "streamtext"), "invoke_agent"),
    **dict.fromkeys(("generateobject", "streamobject"), "invoke_agent"),
    **dict.fromkeys(("dogenerate", "dostream"), "chat"),
    "toolcall": "execute_tool",
}
_KEYS = {
    "ai.telemetry.functionId": "gen_ai.agent.name",
    "ai.model.id": "gen_ai.request.model",
    "ai.response.id": "gen_ai.response.id",
    "ai.usage.promptTokens": "gen_ai.usage.input_tokens",
    "ai.usage.completionTokens": "gen_ai.usage.output_tokens",
    "ai.prompt": "input.value",
    "ai.prompt.messages": "gen_ai.input.messages",
    "ai.prompt.tools": "gen_ai.tool.definitions",
    "ai.toolCall.name": "gen_ai.tool.name",
    "ai.toolCall.id": "gen_ai.tool.call.id",
    "ai.toolCall.args": "gen_ai.tool.call.arguments",
    "ai.toolCall.result": "gen_ai.tool.call.result",
}


def translated(attributes: Fields) -> Fields:
    """Add the GenAI attributes that the span does not have already."""
    operation = _OPERATIONS.get(word(attributes[OPERATION]).rpartition(".")[2])
    if operation is None:
        return attributes
    added = {ours: attributes[theirs] for theirs, ours in _KEYS.items() if theirs in attributes}
    if asked := items(attributes.get("ai.response.toolCalls")):
        calls = [
            {
                "id": row.get("tool_call_id"),
                "name": row.get("tool_name"),
                "input": first(row, "input", "args"),
            }
            for row in map(fields, asked)
        ]
        added["gen_ai.output.messages"] = [{"role": "assistant", "tool_calls": calls}]
    return added | {"gen_ai.operation.name": operation} | attributes
