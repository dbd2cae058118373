"""The services through a real PgBouncer, with its default settings."""

import asyncio
from contextlib import closing

import pytest

from deploy.tests.review_loop import Deployment
from handrail_cli.database import migrate_all
from handrail_cli.doctor.postgres import check_notifications
from handrail_service.storage.database import Database, connect
from tests.harness import eventually

LISTENERS = """
    SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'direct'
"""


@pytest.mark.parametrize("mode", ["session", "transaction"])
async def test_migrations_and_the_loop_run_through_it(
    mode, pgbouncer, empty_database_url, environment, spawn
):
    pooled = await pgbouncer(empty_database_url, mode)
    direct = f"{empty_database_url}?application_name=direct" if mode == "transaction" else None
    await asyncio.gather(migrate_all(pooled), migrate_all(pooled))
    settings = {"HANDRAIL_DATABASE_URL": pooled, "HANDRAIL_DATABASE_DIRECT_URL": direct}
    services = await asyncio.gather(*(spawn(n, **settings) for n in ("gateway", "review", "tools")))

    await Deployment(environment).check_loop()

    with closing(Database(empty_database_url, 1)) as database:
        assert await database.value(LISTENERS) == (2 if direct else 0)
    assert await check_notifications(pooled, direct) == []
    for service in services:
        assert "job_crashed" not in service.log()
        assert "PostgreSQL is unavailable" not in service.log()


async def test_transaction_mode_without_a_direct_address_is_named(pgbouncer, environment, spawn):
    pooled = await pgbouncer(environment["HANDRAIL_DATABASE_URL"], "transaction")
    review, (finding,) = await asyncio.gather(
        spawn("review", HANDRAIL_DATABASE_URL=pooled), check_notifications(pooled, None)
    )
    assert finding.status == "problem"
    assert "set HANDRAIL_DATABASE_DIRECT_URL" in finding.detail
    await eventually(lambda: "set HANDRAIL_DATABASE_DIRECT_URL" in review.log())


async def test_only_a_direct_connection_keeps_statements_prepared(pgbouncer, database_url):
    pooled = await pgbouncer(database_url, "transaction")
    for url, kept in ((database_url, 1), (pooled, 0)):
        with closing(Database(url, 2)) as database:
            async with database.transaction() as inside:
                assert await inside.value("SELECT count(*) FROM pg_prepared_statements") == kept
                assert await inside.value("SHOW idle_in_transaction_session_timeout") == "15s"


async def test_an_option_that_the_pooler_refuses_is_named(pgbouncer, database_url):
    pooled = await pgbouncer(database_url, "session")
    with pytest.raises(Exception, match="unsupported startup parameter: work_mem"):
        await connect(f"{pooled}?work_mem=8MB")
