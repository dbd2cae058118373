"""Paging through rows that are ordered by one number."""

from typing import Annotated

from pydantic import Field

from handrail.models.base import RequestModel

MAX_ROW_NUMBER = 2**63 - 1


class PageQuery(RequestModel):
    cursor: Annotated[int, Field(ge=0, le=MAX_ROW_NUMBER)] | None = None
    """The `next_cursor` of the page before."""
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
