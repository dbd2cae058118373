"""The one way to page: along an indexed number, bounded in rows and in bytes."""

from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from handrail_service.storage.database import Queries, Row
from handrail_service.storage.sql import all_of

MAX_BYTES = 2 * 1024**2

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Page(Generic[T]):
    items: list[T]
    next_cursor: str | None


@dataclass(frozen=True)
class Listing(Generic[T]):
    select: str
    """A statement as far as its `WHERE`, which selects `key`."""
    key: str
    read: Callable[[Row], T]
    newest_first: bool = True
    size: str = "0"
    """A row's size in bytes, for `max_bytes`."""
    sent: str = "*"
    """What is made of the selected columns, for those rows only that fit the page."""

    async def page(
        self,
        queries: Queries,
        conditions: Sequence[str],
        /,
        *,
        limit: int,
        cursor: str | int | None = None,
        max_bytes: int = MAX_BYTES,
        **values: Any,
    ) -> Page[T]:
        """The rows past `cursor`. The row that reaches `max_bytes` is the last."""
        order, past = (f"{self.key} DESC", "<") if self.newest_first else (self.key, ">")
        if cursor is not None:
            conditions, cursor = [*conditions, f"{self.key} {past} :cursor"], int(cursor)
        statement = f"""
            SELECT {self.sent}, is_followed AS has_next FROM (
                SELECT *, lead(true) OVER along AS is_followed, coalesce(
                    sum({self.size})
                    OVER (along ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING), 0
                ) AS bytes_before
                FROM (
                    {self.select} WHERE {all_of(conditions)} ORDER BY {order} LIMIT :limit + 1
                ) AS found WINDOW along AS (ORDER BY {order})
            ) AS measured WHERE bytes_before < :max_bytes ORDER BY {order} LIMIT :limit
        """
        bounds = {"limit": limit, "cursor": cursor, "max_bytes": max_bytes}
        rows = await queries.fetch(statement, **bounds, **values)
        next_cursor = str(rows[-1][self.key]) if rows and rows[-1]["has_next"] else None
        return Page([self.read(row) for row in rows], next_cursor)

    async def pages(
        self, queries: Queries, conditions: Sequence[str], /, *, limit: int, **values: Any
    ) -> AsyncIterator[Page[T]]:
        """Every page, for an answer that has no cursor. No connection is held between them."""
        cursor, rows = None, limit
        while True:
            page = await self.page(queries, conditions, limit=rows, cursor=cursor, **values)
            yield page
            if (cursor := page.next_cursor) is None:
                return
            # To measure a row is to read it, so after large rows ask for few.
            rows = min(limit, 2 * len(page.items))


def bytes_in(*columns: str) -> str:
    """A `Listing.size`: what these columns take as text, however well they are compressed."""
    return f"({' + '.join(f'coalesce(octet_length({name}::text), 0)' for name in columns)})"
