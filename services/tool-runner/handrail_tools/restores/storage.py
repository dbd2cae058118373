"""Finding the calls that may have run since a backup was made."""

from handrail_service.storage.database import Queries
from handrail_tools.operations.operation import Operation
from handrail_tools.operations.storage.table import IS_OPEN, SELECT, select

_OPEN = f"""
    {SELECT} WHERE {IS_OPEN} AND NOT read_only AND id > :after ORDER BY id LIMIT :most FOR UPDATE
"""


async def lock_open_writes(transaction: Queries, after: str, most: int) -> list[Operation]:
    """The next by id that are unfinished or unknown."""
    return await select(transaction, _OPEN, after=after, most=most)
