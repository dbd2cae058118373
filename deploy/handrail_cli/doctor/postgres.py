"""Checks of PostgreSQL."""

from collections.abc import Sequence

import asyncpg

from handrail.broker import address_of
from handrail.errors import Unavailable
from handrail_cli.doctor.finding import Finding
from handrail_service.storage.connecting import READ_ONLY, connect
from handrail_service.storage.database import Database, outages_as_unavailable
from handrail_service.storage.migrations import check_migrated
from handrail_service.storage.wakeups import check_hearing

_ABOUT = (
    "SELECT current_setting('server_version') AS version, current_setting('fsync') AS fsync,"
    " current_setting('synchronous_commit') AS synchronous,"
    " current_setting('transaction_read_only')::boolean AS read_only"
)


async def check_postgres(url: str, packages: Sequence[str]) -> list[Finding]:
    database = Database(url, pool_size=1)
    try:
        (about,) = await database.fetch(_ABOUT)
        version, fsync, synchronous, is_read_only = about.values()
        found = [Finding("postgresql", "ok", f"version {version} at {address_of(url)}")]
        if is_read_only:
            advice = "Point HANDRAIL_DATABASE_URL at the primary."
            return [*found, Finding("postgresql", "problem", READ_ONLY, advice)]
        if "off" in (fsync, synchronous):
            detail = "a crash can lose decisions that were acknowledged"
            found.append(
                Finding("postgresql", "warning", detail, "Turn fsync and synchronous_commit on.")
            )
        return found + [await _check_schema(database, package) for package in packages]
    except (Unavailable, asyncpg.PostgresError) as error:
        advice = "Start PostgreSQL, or correct HANDRAIL_DATABASE_URL."
        return [Finding("postgresql", "problem", str(error), advice)]
    finally:
        database.close()


async def _check_schema(database: Database, package: str) -> Finding:
    try:
        await check_migrated(database, package)
    except Unavailable as error:
        advice = "Run `handrail migrate`, and the services, from the newest release that you use."
        return Finding("migrations", "problem", f"{package}: {error}", advice)
    except asyncpg.PostgresError as error:
        advice = "If each service has its own role, check one at a time: `handrail doctor review`."
        return Finding("migrations", "problem", f"{package}: {error}", advice)
    return Finding("migrations", "ok", f"{package} is up to date")


async def check_notifications(url: str, direct_url: str | None) -> list[Finding]:
    """Whether they reach a service, where they wake waiting requests."""
    listener = None
    try:
        with outages_as_unavailable():
            listener = await connect(direct_url or url)
            await check_hearing(listener, url)
    except (Unavailable, asyncpg.PostgresError) as error:
        # If `url` itself cannot be reached, another check says so.
        if listener or direct_url:
            advice = "HANDRAIL_DATABASE_DIRECT_URL must lead to the same database, with no pooler."
            return [Finding("postgresql", "problem", str(error), advice)]
    finally:
        if listener:
            listener.terminate()
    return []
