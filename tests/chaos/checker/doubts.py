"""`unknown` is for a call that may have had its effect, and for no other."""

from tests.chaos.checker.faults import outages
from tests.chaos.checker.kinds import Kind

# For a stalled connection to be given up, and a lease to lapse.
SECONDS_OF_AFTERMATH = 40
SECONDS_TO_START = 5
CRASHES = ("before", "after")


def doubts(evidence, calls):
    """A runner notes a call as running just before it sends it, so a fault can come between."""
    faults = [span for span in outages(evidence) if span[2].startswith(("tools", "postgres"))]
    crashes = [(d["time"], d["time"]) for d in evidence.dispatches if d.get("fails") in CRASHES]
    for call in calls:
        if (at := call.doubted_at) and not any(_is_near(at, *span[:2]) for span in faults):
            yield Kind.MISREPORTED, f"{call}: with no fault, it was unknown and then {call.status}"
        if call.status != "unknown" or call.dispatches:
            continue
        if not (at := call.claimed_at):
            yield Kind.DOUBT, f"{call}: it is unknown, and no runner ever took it"
            continue
        causes = faults + crashes if call.tool == "transfer" else faults
        if not (call.may_be_cancelled or any(_is_near(at, *span[:2]) for span in causes)):
            yield Kind.DOUBT, f"{call}: it is unknown, was never sent, and met no fault"


def _is_near(at, began, ended):
    return began - SECONDS_TO_START < at < ended + SECONDS_OF_AFTERMATH
