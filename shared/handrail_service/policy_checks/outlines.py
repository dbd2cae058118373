"""What a tool runner must know of policies, totals and marks, to hold them against its tools.

The review service cannot see the tools, so it sends these. `PATH` is not a public route.
"""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel

from handrail.models.base import RequestModel
from handrail_service.configuration.tables.policies import MarkTable, PolicyTable, TotalTable

PATH = "/api/tools/policies/check"
SECONDS_TO_ANSWER = 10.0


class Outline(BaseModel, frozen=True):
    table: Literal["policy", "total", "mark"]
    name: str
    nodes: tuple[str, ...]
    expressions: tuple[str, ...]
    intended: tuple[str, ...]


class Draft(RequestModel):
    outlines: list[Outline]


def outlines_of(
    policies: Iterable[PolicyTable], totals: Iterable[TotalTable], marks: Iterable[MarkTable] = ()
) -> list[Outline]:
    return [
        *(_outline("policy", policy, policy.when) for policy in policies),
        *(_outline("total", total, total.sum, *total.per) for total in totals),
        *(_outline("mark", mark) for mark in marks),
    ]


def _outline(
    kind: Literal["policy", "total", "mark"],
    table: PolicyTable | TotalTable | MarkTable,
    *expressions: str | None,
) -> Outline:
    return Outline(
        table=kind,
        name=table.name,
        nodes=tuple(table.nodes),
        expressions=tuple(filter(None, expressions)),
        intended=tuple(table.intended),
    )
