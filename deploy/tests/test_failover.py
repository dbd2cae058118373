"""A real standby, which the database's address comes to lead to, and which is then promoted."""

import shutil
from contextlib import closing

import asyncpg
import httpx2
import pytest

from handrail.errors import Unavailable
from handrail_cli.database import migrate_all
from handrail_cli.doctor.postgres import check_postgres
from handrail_cli.stack.postgres import Postgres
from handrail_service.storage.database import Database
from handrail_service.storage.migrations import check_migrated
from tests.harness import eventually


async def execute(url, statement):
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetchval(statement)
    finally:
        await connection.close()


async def standby_of(primary, folder):
    await primary.stop()
    shutil.copytree(primary.folder / "data", folder / "data")
    (folder / "data/standby.signal").touch()
    owner = (primary.folder / "data").owner()
    for path in folder.rglob("*"):
        shutil.chown(path, owner)
    await primary.start()
    return Postgres(folder, "secret", settings={"fsync": "off", "primary_conninfo": primary.url})


async def test_a_service_is_not_ready_on_a_standby_and_recovers_when_it_is_promoted(
    environment, spawn, token, tmp_path
):
    async with Postgres(tmp_path / "primary", "secret", settings={"fsync": "off"}) as primary:
        await migrate_all(primary.url)
        async with await standby_of(primary, tmp_path / "standby") as standby:
            both = standby.url.replace("/postgres", f",127.0.0.1:{primary.port}/postgres")
            with closing(Database(both, 1)) as database:
                assert await database.value("SELECT inet_server_port()") == primary.port

            review = await spawn("review", HANDRAIL_DATABASE_URL=primary.url)
            signed = {"Authorization": f"Bearer {token(admin=True)}"}
            client = httpx2.AsyncClient(base_url=review.url, headers=signed)

            async def make_key(name):
                return await client.post("/api/keys", json={"agent": name})

            async def is_ready():
                return (await client.get("/readyz")).is_success

            assert (await make_key("before")).is_success
            await eventually(
                lambda: execute(standby.url, "SELECT count(*) FROM handrail_review.keys")
            )
            await primary.stop()
            await standby.stop()
            standby.port, standby.url = primary.port, primary.url
            del standby.settings["primary_conninfo"]
            await standby.start()

            refusal = await client.get("/readyz")
            assert (refusal.status_code, "standby" in refusal.text) == (503, True)
            assert (await make_key("during")).status_code == 503
            (finding,) = await check_postgres(standby.url, ["handrail_review"])
            assert (finding.status, "standby" in finding.detail) == ("problem", True)

            assert await execute(standby.url, "SELECT pg_promote()")
            await eventually(is_ready)
            assert (await make_key("after")).is_success
            assert await execute(standby.url, "SELECT count(*) FROM handrail_review.keys") == 2
            await client.aclose()


async def test_a_database_that_refuses_writes_is_not_ready_until_it_takes_them(
    database_url, postgres
):
    alter = f"ALTER DATABASE {database_url.rpartition('/')[2]} SET default_transaction_read_only"
    await execute(postgres.url, f"{alter} = on")
    with closing(Database(database_url, 2)) as database:
        with pytest.raises(Unavailable, match="refuse writes"):
            await check_migrated(database, "handrail_review")
        await execute(postgres.url, f"{alter} = off")
        await check_migrated(database, "handrail_review")
