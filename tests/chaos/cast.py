"""Who takes part, and the rules of handrail.toml, as both the actors and the checker know them."""

USERS = [f"user-{number}" for number in range(8)]
AGENTS = [f"agent-{number}" for number in range(3)]
FINANCE = ("ann", "ben", "cat")
GROUPS = dict.fromkeys(FINANCE, ("finance",)) | {"lee": ("leads",), "both": ("leads", "finance")}
FINAL = ("succeeded", "failed", "rejected", "cancelled", "unknown")

TWO_REVIEWERS_ABOVE = 500
TWO_STAGES_ABOVE = 650
BUDGET = 2000
SECONDS_TO_TAKE_HOLD = 2
"""Of a stop, or of revoking a key."""

RESUME_QUEUE = "agents"

TOKEN = r"(?:access|refresh)_token-[0-9a-f]{32}"
MARKER = r"secret-of-(order-\d+)\."


def marker_of(order):
    return f"secret-of-{order}."
