"""What the tool runner serves in the benchmark."""

from handrail.tools import tool


@tool(read_only=True, requires_auth=True)
async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


@tool(requires_auth=True)
async def add_stored(a: int, b: int) -> int:
    """Add two numbers, and keep the call as if it had an effect."""
    return a + b


@tool(read_only=True, requires_auth=True)
async def add_marked(a: int, b: int) -> int:
    """Add two numbers, and mark the run."""
    return a + b


@tool
async def send() -> None:
    """What the mark's policy guards."""
