"""Changes that share a transaction, on a real PostgreSQL."""

import asyncio
from contextlib import closing

import asyncpg
import pytest

from handrail.errors import Unavailable
from handrail_service.storage.database import Database
from handrail_service.storage.writer import LIMIT_LOCK_WAITS, Conflict, Statement, Write, Writer

BUMP = Statement(
    "UPDATE counts SET n = n + 1 WHERE id = :id AND n = :seen RETURNING n", True, ("id",)
)
NOTE = Statement("INSERT INTO notes VALUES (:id, :n, txid_current())")
BUMP_AND_NOTE = Statement(
    f"""
    WITH bumped AS (
        UPDATE counts SET n = n + 1 WHERE {LIMIT_LOCK_WAITS} AND id = :id AND n = :seen RETURNING n
    ), noted AS (INSERT INTO notes SELECT :id, n, txid_current() FROM bumped)
    SELECT count(*) FROM bumped
    """,
    lock_order=("id",),
    is_whole=True,
)


def bump_whole(id, seen=0):
    return [Write(BUMP_AND_NOTE, {"id": id, "seen": seen, "lock_timeout": None})]


def bump(id, seen=0):
    return [Write(NOTE, {"id": id, "n": seen + 1}), Write(BUMP, {"id": id, "seen": seen})]


@pytest.fixture
async def database(empty_database_url):
    with closing(Database(empty_database_url, 4)) as database:
        await database.fetch("CREATE TABLE counts AS SELECT generate_series(1, 20) AS id, 0 AS n")
        await database.fetch("CREATE TABLE notes (id int, n int, transaction bigint)")
        yield database


async def test_changes_that_arrive_together_commit_together(database):
    writer, heard = Writer(database, [BUMP, NOTE]), []
    writer.after(NOTE, heard.extend)
    await asyncio.gather(*(writer.commit(bump(id)) for id in range(1, 21)))
    assert await database.value("SELECT count(DISTINCT transaction) FROM notes") == 1
    assert heard == [{"id": id, "n": 1} for id in range(1, 21)]


async def test_a_change_that_loses_stores_nothing_and_fails_no_other(database):
    writer = Writer(database, [BUMP, NOTE])
    changes = bump(1), bump(2) + bump(3, seen=7), bump(4), bump(4)
    results = await asyncio.gather(*map(writer.commit, changes), return_exceptions=True)
    assert results[0] is None and isinstance(results[1], Conflict)
    assert {type(result) for result in results[2:]} == {type(None), Conflict}
    for changed in ("counts WHERE n > 0", "notes"):
        assert await database.value(f"SELECT array_agg(id ORDER BY id) FROM {changed}") == [1, 4]


async def test_whole_statements_share_a_commit_even_with_one_that_loses(database):
    writer = Writer(database, [BUMP_AND_NOTE])
    changes = bump_whole(3, seen=7), bump_whole(2), bump_whole(1), bump_whole(1)
    results = await asyncio.gather(*map(writer.commit, changes), return_exceptions=True)
    assert [isinstance(each, Conflict) for each in results] == [True, False, False, True]
    assert await database.value("SELECT array_agg(id ORDER BY id) FROM notes") == [1, 2]
    assert await database.value("SELECT count(DISTINCT transaction) FROM notes") == 1


async def test_a_whole_statement_that_loses_takes_the_rest_of_its_change_with_it(database):
    with pytest.raises(Conflict):
        await Writer(database, [BUMP_AND_NOTE]).commit(bump_whole(1) + bump_whole(2, seen=7))
    assert await database.value("SELECT count(*) FROM notes") == 0


async def test_a_commit_whose_answer_is_lost_is_not_taken_for_a_lost_race(database):
    await database.fetch("""
        CREATE PROCEDURE bump_and_hang_up(INOUT count int) LANGUAGE plpgsql AS $$ BEGIN
            UPDATE counts SET n = 1 WHERE id = 1 AND n = 0;
            IF FOUND THEN COMMIT; PERFORM pg_terminate_backend(pg_backend_pid()); END IF;
        END $$
    """)
    whole = Statement("CALL bump_and_hang_up(0)", is_whole=True)
    with pytest.raises(Unavailable):
        await Writer(database, [whole]).commit([Write(whole, {})])
    assert await database.value("SELECT sum(n) FROM counts") == 1


@pytest.mark.parametrize("bump", [bump, bump_whole])
async def test_a_locked_row_holds_up_only_its_own_change(database, bump):
    writer = Writer(database, [BUMP, NOTE, BUMP_AND_NOTE])
    async with database.transaction() as holder:
        await holder.fetch("SELECT FROM counts WHERE id = 1 FOR UPDATE")
        held_up = asyncio.create_task(writer.commit(bump(1)))
        await asyncio.gather(writer.commit(bump(2)), writer.commit(bump(3)))
        assert not held_up.done()
    await held_up
    assert await database.value("SELECT count(*) FROM notes") == 3


async def test_slow_reads_leave_connections_for_a_change(database):
    async with database.transaction() as holder:
        await holder.fetch("SELECT pg_advisory_xact_lock(1)")
        blocked = "SELECT pg_advisory_xact_lock_shared(1)"
        searches = asyncio.gather(*(database.unhurried.fetch(blocked) for _ in range(10)))
        await Writer(database, [BUMP, NOTE]).commit(bump(1))
        assert not searches.done()
    await searches


async def test_a_connection_whose_check_failed_is_not_used_unchecked(database):
    async def broken_check(connection):
        await connection.fetch("SELECT no_such_column FROM counts")

    database.close()
    database.admissions.append(broken_check)
    for _ in range(2):
        with pytest.raises(asyncpg.UndefinedColumnError):
            await database.now()
