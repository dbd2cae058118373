"""Where the sample keeps its ledger, and the id of the run that it is in."""

from pathlib import Path

from handrail import environment


def demo_file(name: str) -> Path:
    stack = Path(environment.read().get("HANDRAIL_DEV_DIR", environment.DEV_ENV_FILE.parent))
    (stack / "demo").mkdir(parents=True, exist_ok=True)
    return stack / "demo" / name
