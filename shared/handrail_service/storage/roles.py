"""A database role for one service, which can use that service's rows and nothing else."""

import asyncpg

from handrail.errors import ConfigurationError
from handrail_service.storage.connecting import connect
from handrail_service.storage.database import outages_as_unavailable

_ROWS = "SELECT, INSERT, UPDATE, DELETE, TRUNCATE"
# For PostgreSQL's own `format`, which quotes the role, the schema and the password.
_MAKE = "CREATE ROLE %1$I"
_SET_PASSWORD = "ALTER ROLE %1$I LOGIN PASSWORD %3$L"
_GRANT = f"""
    GRANT USAGE ON SCHEMA %2$I TO %1$I;
    GRANT {_ROWS} ON ALL TABLES IN SCHEMA %2$I TO %1$I;
    GRANT USAGE, SELECT ON ALL SEQUENCES IN SCHEMA %2$I TO %1$I;
    ALTER DEFAULT PRIVILEGES IN SCHEMA %2$I GRANT {_ROWS} ON TABLES TO %1$I;
    ALTER DEFAULT PRIVILEGES IN SCHEMA %2$I GRANT USAGE, SELECT ON SEQUENCES TO %1$I
"""


async def admit(database_url: str, schema: str, login: str) -> None:
    """`login` is a role that exists, or `role:password` to make it. Safe to run twice."""
    role, _, password = login.partition(":")
    with outages_as_unavailable():
        connection = await connect(database_url)
    try:
        async with connection.transaction():
            await connection.execute("SELECT pg_advisory_xact_lock(hashtext('handrail.migrate'))")
            is_ours = await connection.fetchval(
                "SELECT rolname = current_user FROM pg_roles WHERE rolname = $1", role
            )
            if is_ours:
                raise ConfigurationError(f"{role} owns every table, so give {schema} another role")
            steps = [_MAKE] if password and is_ours is None else []
            steps += [_SET_PASSWORD, _GRANT] if password else [_GRANT]
            quote = "SELECT format($1::text, $2::text, $3::text, $4::text)"
            script = await connection.fetchval(quote, ";".join(steps), role, schema, password)
            await connection.execute(script)
    except asyncpg.PostgresError as error:
        raise ConfigurationError(f"Cannot let {role} use {schema}: {error.message}") from None
    finally:
        await connection.close()
