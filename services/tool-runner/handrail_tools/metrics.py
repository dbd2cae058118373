"""What an operator watches."""

from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge

from handrail.models import OperationStatus as Status

_OPEN = (Status.AWAITING_REVIEW, Status.QUEUED, Status.RUNNING, Status.UNKNOWN)

Census = list[tuple[Status, str, int]]
"""How many calls of each tool have each of those statuses, on all replicas."""


class Metrics:
    def __init__(self, registry: CollectorRegistry) -> None:
        calls = Counter(
            "handrail_tool_calls",
            "Calls that ended in this process: by final status, or `refused` before they began",
            ["tool", "outcome"],
            registry=registry,
        )
        self._calls_of = cache(calls.labels)
        self._operations = Gauge(
            "handrail_tool_operations",
            "Stored calls on all replicas that are unfinished, or unknown and not yet settled",
            ["status"],
            registry=registry,
        )
        self.slots = Gauge(
            "handrail_tool_slots_used",
            "Slots to run tools in that are in use here",
            ["kind"],
            registry=registry,
        )
        self.show([])

    def count(self, tool: str, outcome: str) -> None:
        self._calls_of(tool, outcome).inc()

    def show(self, census: Census) -> None:
        for status in _OPEN:
            self._operations.labels(status).set(sum(n for each, _, n in census if each is status))
