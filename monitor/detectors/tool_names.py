"""A tool's own name, without what a client puts before it."""


def unprefixed(tool: str, server: str = "") -> str:
    """Clients call an MCP server's tools `mcp__SERVER__TOOL`."""
    if server:
        return tool.removeprefix(f"mcp__{server}__")
    return tool.split("__", 2)[-1] if tool.startswith("mcp__") else tool
