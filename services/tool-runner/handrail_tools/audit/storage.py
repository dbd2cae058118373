"""The records of calls that wait in the outbox. With no review service, they wait for good."""

from datetime import datetime
from itertools import takewhile

from handrail_service.internal.call_records import AUDIT_LANE
from handrail_service.storage.database import Queries, Row
from handrail_service.storage.pages import Listing
from handrail_tools.schema import outbox

_AT_ONCE = 200
_BYTES_TO_SEND_AT_ONCE = 512 * 1024
_RECORDS = [f"lane = '{AUDIT_LANE}'"]
_OLDEST: Listing[Row] = Listing(
    f"SELECT id, body, created_at, due_at FROM {outbox.table}",
    key="id",
    read=lambda row: row,
    newest_first=False,
    size="octet_length(body)",
)


async def oldest(queries: Queries, most: int) -> list[Row]:
    page = await _OLDEST.page(queries, _RECORDS, limit=most, max_bytes=_BYTES_TO_SEND_AT_ONCE)
    return page.items


async def made_before(queries: Queries, moment: datetime, after: int) -> dict[int, bytes]:
    """The next few by id. Ids follow time, so one page is all that it has to look at."""
    page = await _OLDEST.page(queries, _RECORDS, limit=_AT_ONCE, cursor=after)
    old = takewhile(lambda row: row["created_at"] < moment, page.items)
    return {row["id"]: row["body"] for row in old}


async def replace(queries: Queries, id: int, body: bytes) -> None:
    await queries.fetch(f"UPDATE {outbox.table} SET body = :body WHERE id = :id", id=id, body=body)
