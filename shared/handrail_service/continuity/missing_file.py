"""A service with no `handrail.toml` must not take that for a file with no policies."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path

from handrail.errors import ConfigurationError, Unavailable
from handrail_service.configuration.file import DEFAULT_PATH, ConfigFile
from handrail_service.storage.database import Database, Queries

SECONDS_TO_ASK = 3.0

KnowsPolicies = Callable[[Queries], Awaitable[bool]]


def check_not_missing(path: Path | None, database_url: str, knows: KnowsPolicies) -> None:
    """Refuse to start with no file if the database shows that policies were in force."""
    if ConfigFile.is_missing_at(path):
        asyncio.run(check_needs_no_file(database_url, knows))


async def check_needs_no_file(database_url: str, knows: KnowsPolicies) -> None:
    """Raises `ConfigurationError`. A database that does not answer is asked by `MissingFile`."""
    database = Database(database_url, 1)
    try:
        with suppress(Unavailable, TimeoutError):
            async with asyncio.timeout(SECONDS_TO_ASK):
                if await knows(database):
                    raise ConfigurationError(_explanation())
    finally:
        database.close()


class MissingFile:
    """Keeps a service that has no file off its database, until it is sure that it needs none."""

    def __init__(self, config: ConfigFile, database: Database, knows: KnowsPolicies) -> None:
        self._is_in_doubt = config.is_missing
        self._knows = knows
        database.admissions.append(self._admit)

    def found(self) -> None:
        self._is_in_doubt = False

    async def _admit(self, connection: Queries) -> None:
        if self._is_in_doubt and await self._knows(connection):
            raise Unavailable(str(DEFAULT_PATH), _explanation())
        self._is_in_doubt = False


def _explanation() -> str:
    return (
        f"There is no {DEFAULT_PATH.absolute()}, but this database has been used with policies. "
        "Name the file with --config or HANDRAIL_CONFIG. To have no policies, give an empty file."
    )
