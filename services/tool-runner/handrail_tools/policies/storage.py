"""The stored calls that no policy has judged."""

from datetime import datetime

from handrail_service.storage.database import Queries
from handrail_service.storage.pages import Listing, Page, bytes_in
from handrail_tools.operations.operation import Operation
from handrail_tools.operations.storage.table import COLUMNS, operation_in, table

_OLDEST = Listing(
    f"SELECT position, {COLUMNS} FROM {table}",
    "position",
    operation_in,
    newest_first=False,
    size=bytes_in("arguments", "output"),
)


async def unreviewed_since(
    queries: Queries, since: datetime, cursor: str | None, limit: int
) -> Page[Operation]:
    only = ["NOT reviewed", "created_at >= :since"]
    return await _OLDEST.page(queries, only, limit=limit, cursor=cursor, since=since)
