"""What workers and deploys must leave alone."""

from collections import Counter

from tests.chaos.checker.kinds import Kind


def workers(evidence, _):
    """The steady tools' worker starts again only for a fault, and never for another's crash."""
    faults = evidence.notes("fault")
    ended = Counter(each["target"] for each in faults if each.get("kind") != "freeze")
    for replica, starts in Counter(each["replica"] for each in evidence.workers).items():
        if starts > 1 + ended[replica]:
            detail = f"{starts} times, and only {ended[replica]} faults ended it"
            yield Kind.CRASH_SPREAD, f"the steady worker of {replica} started {detail}"


def deploys(_, calls):
    """A transfer runs only on a tool that means the unit which its reviewer saw."""
    for call in calls:
        units = {payload["unit"] for payload in call.payloads.values() if "unit" in payload}
        for dispatch in call.dispatches if units else ():
            if {dispatch["edition"]} != units:
                yield Kind.OTHER_TOOL, f"{call}: it is in {units}, and ran in {dispatch['edition']}"
