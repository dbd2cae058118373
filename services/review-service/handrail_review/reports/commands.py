"""Statistics of reviews, and exporting them as CSV."""

import time
from collections.abc import AsyncIterator
from typing import Annotated

from pydantic import Field

from handrail_review.policies.terms import Terms
from handrail_review.reports.spreadsheet import Separator, Sheet
from handrail_review.reports.statistics import Grouping, Statistics
from handrail_review.reports.storage import reviews as reports
from handrail_review.reviews.storage.selection import Filters, Selection, select
from handrail_review.reviews.views import oversees_or_reviews
from handrail_service.identity.callers import Caller
from handrail_service.storage.database import Pool, Row
from handrail_service.web.lists import pay_for
from handrail_service.web.queries import Cursor

# Few, since rendering them holds up the event loop.
ROWS_AT_ONCE = 25


class StatisticsQuery(Filters, extra="forbid"):
    by: Grouping = "policy"
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
    cursor: Cursor | None = None


class ExportQuery(Filters, extra="forbid"):
    separator: Separator = "comma"


async def statistics(pool: Pool, caller: Caller, query: StatisticsQuery) -> Statistics:
    selection = await _select(pool, caller, query)
    page = int(query.cursor or 0), query.limit
    return await reports.statistics(pool, selection, query.by, query.tz, *page)


async def export(
    pool: Pool, caller: Caller, query: ExportQuery
) -> tuple[int, AsyncIterator[bytes]]:
    """How many reviews are selected now, and the file."""
    selection = await _select(pool, caller, query)
    count = await reports.count(pool, selection)
    return count, _file(pool, caller, selection, Sheet(query.tz, query.separator))


async def _file(
    pool: Pool, caller: Caller, selection: Selection, sheet: Sheet
) -> AsyncIterator[bytes]:
    """No transaction or connection waits for a slow reader."""
    yield sheet.head()
    cursor, limit = None, ROWS_AT_ONCE
    while True:
        try:
            page = await reports.rows(pool, selection, cursor, limit)
        except Exception:
            # The connection breaks too, but some programs keep what they had received.
            yield sheet.broken_off()
            raise
        began = time.thread_time()
        lines = sheet.lines(_as_shown(row, caller) for row in page.items)
        await pay_for(time.thread_time() - began)
        yield lines
        if (cursor := page.next_cursor) is None:
            return
        limit = min(ROWS_AT_ONCE, 2 * len(page.items))


def _as_shown(row: Row, caller: Caller) -> Row:
    # `terms` is only selected for a review that has facts or totals.
    if row["terms"] is None:
        return row
    about = Terms.model_validate(row["terms"]), row["user_id"], row["audience"], row["resolution"]
    return row if oversees_or_reviews(caller, *about) else {**row, "facts": None, "totals": None}


async def _select(pool: Pool, caller: Caller, filters: Filters) -> Selection:
    selection = await select(pool, caller, filters)
    if caller.key:
        await reports.keep_within(pool, selection, caller.key)
    return selection
