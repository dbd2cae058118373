"""The routes that read budgets."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from handrail.models.base import RequestModel
from handrail.models.budgets import BudgetPage
from handrail_review.budgets.commands import Budgets
from handrail_service.identity.callers import Caller, Kind
from handrail_service.web.routes import route


class BudgetQuery(RequestModel):
    name: Annotated[str, Field(max_length=200)] = ""
    """Only this total."""
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    cursor: Annotated[str, Field(pattern=r"^[A-Za-z0-9_]{1,64}\.[!-~]{0,100}$")] | None = None
    """The `next_cursor` of the page before."""


@dataclass(frozen=True)
class BudgetRoutes:
    budgets: Budgets

    @route("GET", "/api/budgets", allow=Kind.OVERSEER, errors=(404,))
    async def list_budgets(self, query: BudgetQuery) -> BudgetPage:
        """Each total of the file in force, for each combination of its `per` values in use."""
        return await self.budgets.page(query.name or None, query.cursor, query.limit)

    @route("GET", "/api/review/budgets/{node_exec_id}", allow=Kind.USER, errors=(404,))
    async def list_budgets_of_review(self, caller: Caller, node_exec_id: str) -> BudgetPage:
        """Those that a review counts in, as they stand now, for whoever may see its `totals`."""
        return await self.budgets.of_review(caller, node_exec_id)
