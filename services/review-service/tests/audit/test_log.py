"""Sealing, reading and exporting the log, with rows written as the service's writers do."""

import asyncio
import base64
import functools
import io
import json
import os
import signal
from datetime import UTC, datetime

import asyncpg
import pytest

from handrail.errors import ConfigurationError
from handrail.models import AuditEvent
from handrail_review.audit import commands, records, storage
from handrail_review.audit import jobs as sealer
from handrail_review.audit.keys import PublicKey, SigningKey
from handrail_review.audit.verify import Unverified, verify
from handrail_review.settings import AuditSettings
from tests.harness import eventually, free_port
from tests.harness.commands import invoke

KEY, NEXT_KEY = (base64.b64encode(bytes([n]) * 32).decode() for n in (1, 2))


@pytest.fixture
def start(open_desk):
    return functools.partial(open_desk, audit_key=KEY, audit_checkpoint_interval="100ms")


async def write(sql, *ids, **details):
    facts = {"actor": "service", "at": datetime.now(UTC), "policy": None, "digest": "d"}
    rows = [
        records.record(AuditEvent.REQUESTED, node_exec_id=id, details=details, **facts)
        for id in ids
    ]
    insert = "INSERT INTO audit_records (node_exec_id, body, content) VALUES ($1, $2, $3)"
    await sql.executemany(insert, [(row.node_exec_id, row.body, row.content) for row in rows])


async def exported(desk, keys=(KEY,)):
    """The ids in an export that verifies."""
    text = (await desk.get("root", "/audit/export", expect=None)).content
    verify(io.BytesIO(text), [PublicKey(SigningKey(key).public) for key in keys])
    lines = map(json.loads, text.splitlines())
    return [line["record"]["node_exec_id"] for line in lines if line["type"] == "record"]


async def test_a_late_commit_joins_the_chain_and_holds_up_nobody(start, sql, open_sql):
    desk = await start()
    slow = await open_sql()
    async with slow.transaction():
        await write(slow, "first to write")
        await write(sql, "first to commit")
        assert await exported(desk) == ["first to commit"]
    assert await exported(desk) == ["first to commit", "first to write"]


async def test_replicas_make_one_chain_that_holds_all_committed_before_an_export(
    start, open_sql, monkeypatch
):
    monkeypatch.setattr(sealer, "REST_SECONDS", 0.001)
    monkeypatch.setattr(commands, "EXPORT_ROWS", 70)
    for module in (sealer, commands):
        monkeypatch.setattr(module, "SEALED_AT_ONCE", 100)
    desks = [await start(), await start()]
    committed = []

    async def writer(name):
        sql = await open_sql()
        for batch, size in enumerate((1, 110, 1, 30)):
            ids = [f"{name}-{batch}-{n}" for n in range(size)]
            await write(sql, *ids)
            committed.extend(ids)
            before = set(committed)
            assert before <= set(await exported(desks[batch % 2]))

    await asyncio.gather(*map(writer, "abc"))
    assert sorted(await exported(desks[0])) == sorted(committed)


async def test_a_frozen_replica_does_not_stop_the_chain(start, spawn, sql):
    frozen = await spawn("review", HANDRAIL_AUDIT_KEY=KEY)
    await write(sql, *map(str, range(4000)))
    await eventually(lambda: sql.fetchval("SELECT max(seq) FROM audit_records"))
    os.kill(frozen.pid, signal.SIGSTOP)
    try:
        await write(sql, "last")
        assert len(await exported(await start())) == 4001
        held = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
        held += "AND state LIKE 'idle in%' AND query LIKE '%audit%'"
        assert await sql.fetchval(held) == 0
    finally:
        os.kill(frozen.pid, signal.SIGCONT)


async def test_the_database_refuses_to_change_the_log(start, sql):
    desk = await start()
    await write(sql, "sealed")
    await eventually(lambda: sql.fetchval("SELECT count(*) FROM audit_checkpoints"))
    async with sql.transaction():
        await write(sql, "unsealed")
        for statement in (
            "UPDATE audit_records SET body = '{}' WHERE seq IS NULL",
            "UPDATE audit_records SET node_exec_id = 'other' WHERE seq = 1",
            "UPDATE audit_records SET hash = 'other' WHERE seq = 1",
            "UPDATE audit_records SET seq = NULL WHERE seq = 1",
            "DELETE FROM audit_records",
            "TRUNCATE audit_records",
            "UPDATE audit_checkpoints SET line = ''",
            "DELETE FROM audit_checkpoints",
        ):
            with pytest.raises(asyncpg.RestrictViolationError, match="append-only"):
                async with sql.transaction():
                    await sql.execute(statement)
    assert await desk.metric("handrail_audit_signing") == 1


async def test_an_export_shows_what_the_tables_owner_did(start, sql):
    await write(sql, "a", "b", "c", amount=100)
    desk = await start()
    await eventually(lambda: sql.fetchval("SELECT max(seq) = 3 FROM audit_checkpoints"))
    await sql.execute("SET session_replication_role = replica")  # No trigger fires.
    changing = "UPDATE audit_records SET body = replace(body, 'service', 'system') WHERE seq = 2"
    for tampering, problem in (
        ("DELETE FROM audit_records WHERE seq = 3", "3 was removed"),
        (changing, "2 was changed"),
    ):
        await sql.execute(tampering)
        with pytest.raises(Unverified, match=problem):
            await exported(desk)


async def test_a_key_can_be_rotated(start, serve, sql):
    await write(sql, "under the old key")
    desk = await start()
    await eventually(lambda: sql.fetchval("SELECT count(*) FROM audit_checkpoints"))
    await serve.stop(desk.url)
    await write(sql, "under the new key")
    assert len(await exported(await start(audit_key=NEXT_KEY), [KEY, NEXT_KEY])) == 2


async def test_pages_are_exact_bounded_and_for_admins(start, sql, monkeypatch):
    desk = await start()
    payload = {"z": 2**200 + 1, "a": "\0 \u2028 é 🙂"}
    await write(sql, "a/b", "other", "a/b", "a/b", payload=payload)

    async def page(**query):
        answer = await desk.get("root", "/audit", node_exec_id="a/b", **query)
        assert all(
            list(i["details"]["payload"].items()) == [*payload.items()] for i in answer["items"]
        )
        return [item["seq"] for item in answer["items"]], answer["next_cursor"]

    assert await page(limit=2) == ([1, 3], "3")
    assert await page(limit=1, cursor="3") == ([4], None)
    assert await page(limit=1000) == ([1, 3, 4], None)
    monkeypatch.setattr(storage, "PAGE_BYTES", 1)
    assert await page() == ([1], "1")
    for query in ({"limit": 1001}, {"cursor": 2**63}, {"node_exec_id": "\0"}):
        await desk.get("root", "/audit", expect=422, **query)
    for path in ("/audit", "/audit/export"):
        for who in ("alice", "service"):
            await desk.get(who, path, expect=403)


async def test_without_a_key_the_log_is_chained_and_said_to_be_unsigned(
    start, sql, environment, capsys
):
    await start(audit_key="", at=environment["HANDRAIL_REVIEW_URL"])
    assert "HANDRAIL_AUDIT_KEY is not set" in "".join(capsys.readouterr())
    await write(sql, "a")
    export = await asyncio.to_thread(invoke, "audit", "export", "--user", "root")
    assert "unsigned" in export.stderr
    assert json.loads(export.stdout.splitlines()[1])["seq"] == 1
    options = ["--public-key", SigningKey(KEY).public, "--json"]
    verdict = invoke("audit", "verify", "-", *options, input=export.stdout, fails=True)
    assert (verdict.exit_code, json.loads(verdict.stdout)["verified"]) == (1, False)
    assert "unsigned" in verdict.stderr


@pytest.mark.integration
def test_a_failed_export_leaves_the_earlier_file(keys, tmp_path, monkeypatch):
    monkeypatch.setenv("HANDRAIL_REVIEW_URL", f"http://127.0.0.1:{free_port()}")
    (tmp_path / "audit.jsonl").write_text("earlier")
    result = invoke("audit", "export", "--user", "root", "-o", "audit.jsonl", fails=True)
    assert result.exit_code == 1 and "unavailable" in result.stderr
    assert [(f.name, f.read_text()) for f in tmp_path.iterdir()] == [("audit.jsonl", "earlier")]


def test_a_malformed_key_stops_start_up_without_being_quoted():
    with pytest.raises(
        ConfigurationError, match=r"^HANDRAIL_AUDIT_KEY: must be the base64 of 32 bytes$"
    ):
        AuditSettings.from_environment({"HANDRAIL_AUDIT_KEY": KEY[:-4]})


async def test_sealing_reads_only_its_batch_of_a_log_that_was_small_when_it_was_planned(sql):
    await write(sql, "first")
    await sql.execute("ALTER TABLE audit_records SET (autovacuum_enabled = off)")
    await sql.execute("ANALYZE audit_records; SET plan_cache_mode = force_generic_plan")
    await sql.execute("SELECT seal_audit_records(10)")
    await write(sql, *map(str, range(500)))
    read = "SELECT idx_tup_fetch + seq_tup_read FROM pg_stat_xact_user_tables WHERE relname = $1"
    async with sql.transaction():
        before = await sql.fetchval(read, "audit_records")
        assert await sql.fetchval("SELECT seal_audit_records(10)") == 10
        assert await sql.fetchval(read, "audit_records") - before < 50
