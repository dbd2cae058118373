"""What browsers saw."""

from collections import Counter

from tests.chaos.cast import FINAL
from tests.chaos.checker.kinds import Kind
from tests.chaos.evidence import grouped

ENDS = ("COMPLETED", "FAILED", "TERMINATED")


def browsers(evidence):
    """Each browser saw each confirmed event once and in order, or was told that it did not."""
    confirmed = grouped(evidence.notes("confirmed"), "user")
    operations = grouped(evidence.stored["operations"], "user_id")
    frames = grouped(evidence.notes("event", "subscribed"), "browser")
    for browser in evidence.notes("browser"):
        name, user = browser["browser"], browser["user"]
        events = [frame for frame in frames[name] if frame["what"] == "event"]
        for event_id, times in Counter(event["event_id"] for event in events).items():
            if times > 1:
                yield Kind.DISORDER, f"{name} got event {event_id} {times} times"
        last_confirmed = max((note["number"] for note in confirmed[user]), default=-1)
        yield from _steps(name, frames[name], last_confirmed)
        if not any(frame.get("recovered") is False for frame in frames[name]):
            ended = {event["id"] for event in events if event["status"] in ENDS}
            for operation in operations[user]:
                if operation["status"] in FINAL and operation["operation_id"] not in ended:
                    yield Kind.MISSING_EVENT, f"{name} never saw {operation['tool_call_id']} end"


def _steps(name, frames, last_confirmed):
    due, warned = 0, False
    for frame in frames:
        if frame["what"] == "subscribed":
            warned = warned or frame["recovered"] is False
        elif frame["node"] == "step":
            number = int(frame["id"])
            if number < due:
                yield Kind.DISORDER, f"{name} got step {number} after step {due - 1}"
            elif number > due and not warned:
                yield Kind.MISSING_EVENT, f"{name} missed steps {due} to {number - 1}"
            # A warning covers only the gap that it stands in.
            due, warned = max(due, number + 1), False
    if due <= last_confirmed and not warned:
        yield Kind.MISSING_EVENT, f"{name} missed steps {due} to {last_confirmed}, the last"
