"""Tool calls a second: the tool runner beside FastMCP."""
