"""What must hold of each parser, whatever it is given, and a few sound inputs to start from."""

from pathlib import Path

from tests.fuzz.targets import mcp, openapi, review, shared, tools

FINDINGS = Path(__file__).parents[1] / "findings"
SEEDS = shared.SEEDS | review.SEEDS | tools.SEEDS | openapi.SEEDS | mcp.SEEDS
TARGETS = {target.__name__: target for target in SEEDS}
