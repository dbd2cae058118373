"""Sealing, reading and exporting the log, with rows written as the service's writers do."""

import asyncio
import base64
import io
import json
import os
import signal
from datetime import UTC, datetime

import asyncpg
import httpx2
import pytest

from handrail.errors import ConfigurationError
from handrail.models import AuditEvent
from handrail_review.app import create_app
from handrail_review.audit import records, routes, sealer
from handrail_review.audit.keys import PublicKey, SigningKey
from handrail_review.audit.verify import Unverified, verify
from handrail_review.settings import ReviewSettings
from tests.harness import eventually

KEY, NEXT_KEY = (base64.b64encode(bytes([n]) * 32).decode() for n in (1, 2))
RECORDS = "handrail_review.audit_records"
CHECKPOINTS = "handrail_review.audit_checkpoints"


@pytest.fixture
async def sql(database_url):
    connection = await asyncpg.connect(database_url)
    yield connection
    await connection.close()


@pytest.fixture
async def admin(token):
    headers = {"Authorization": f"Bearer {token('root', admin=True)}"}
    async with httpx2.AsyncClient(headers=headers, timeout=60) as client:
        yield client


@pytest.fixture
def start(environment, serve):
    async def start(key=KEY, at=None):
        variables = {"HANDRAIL_AUDIT_KEY": key, "HANDRAIL_AUDIT_CHECKPOINT_INTERVAL": "100ms"}
        return await serve(create_app(ReviewSettings.from_environment(environment | variables)), at)

    return start


async def write(sql, *ids, **details):
    facts = {"actor": "service", "at": datetime.now(UTC), "policy": None, "digest": "d"}
    rows = [
        records.record(AuditEvent.REQUESTED, node_exec_id=id, details=details, **facts)
        for id in ids
    ]
    insert = f"INSERT INTO {RECORDS} (node_exec_id, body) VALUES ($1, $2)"
    await sql.executemany(insert, [(row.node_exec_id, row.body) for row in rows])


async def exported(admin, url, keys=(KEY,)):
    """The ids in an export that verifies."""
    text = (await admin.get(f"{url}/api/review/audit/export")).content
    verify(io.BytesIO(text), [PublicKey(SigningKey(key).public) for key in keys])
    lines = map(json.loads, text.splitlines())
    return [line["record"]["node_exec_id"] for line in lines if line["type"] == "record"]


async def test_a_late_commit_joins_the_chain_and_holds_up_nobody(start, sql, admin, database_url):
    url = await start()
    slow = await asyncpg.connect(database_url)
    async with slow.transaction():
        await write(slow, "first to write")
        await write(sql, "first to commit")
        assert await exported(admin, url) == ["first to commit"]
    await slow.close()
    assert await exported(admin, url) == ["first to commit", "first to write"]


async def test_replicas_make_one_chain_that_holds_all_committed_before_an_export(
    start, admin, database_url, monkeypatch
):
    monkeypatch.setattr(sealer, "REST_SECONDS", 0.001)
    monkeypatch.setattr(routes, "EXPORT_ROWS", 700)
    urls = [await start(), await start()]
    committed = []

    async def writer(name):
        sql = await asyncpg.connect(database_url)
        for turn, size in enumerate((1, 1100, 1, 30)):
            ids = [f"{name}-{turn}-{n}" for n in range(size)]
            await write(sql, *ids)
            committed.extend(ids)
            before = set(committed)
            assert before <= set(await exported(admin, urls[turn % 2]))
        await sql.close()

    await asyncio.gather(*map(writer, "abc"))
    assert sorted(await exported(admin, urls[0])) == sorted(committed)


async def test_a_frozen_replica_does_not_stop_the_chain(start, spawn, sql, admin):
    frozen = await spawn("review", HANDRAIL_AUDIT_KEY=KEY)
    await write(sql, *map(str, range(8000)))
    await eventually(lambda: sql.fetchval(f"SELECT max(seq) FROM {RECORDS}"))
    os.kill(frozen.pid, signal.SIGSTOP)
    try:
        await write(sql, "last")
        assert len(await exported(admin, await start())) == 8001
        held = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() "
        held += "AND state LIKE 'idle in%' AND query LIKE '%audit%'"
        assert await sql.fetchval(held) == 0
    finally:
        os.kill(frozen.pid, signal.SIGCONT)


async def test_the_database_refuses_to_change_the_log(start, sql):
    url = await start()
    await write(sql, "sealed")
    await eventually(lambda: sql.fetchval(f"SELECT count(*) FROM {CHECKPOINTS}"))
    async with sql.transaction():
        await write(sql, "unsealed")
        for statement in (
            f"UPDATE {RECORDS} SET body = '{{}}' WHERE seq IS NULL",
            f"UPDATE {RECORDS} SET node_exec_id = 'other' WHERE seq = 1",
            f"UPDATE {RECORDS} SET hash = 'other' WHERE seq = 1",
            f"UPDATE {RECORDS} SET seq = NULL WHERE seq = 1",
            f"DELETE FROM {RECORDS}",
            f"TRUNCATE {RECORDS}",
            f"UPDATE {CHECKPOINTS} SET line = ''",
            f"DELETE FROM {CHECKPOINTS}",
        ):
            with pytest.raises(asyncpg.RestrictViolationError, match="append-only"):
                async with sql.transaction():
                    await sql.execute(statement)
    async with httpx2.AsyncClient() as client:
        assert "handrail_audit_signing 1" in (await client.get(f"{url}/metrics")).text


@pytest.mark.parametrize(
    ("tampering", "problem"),
    [
        (f"UPDATE {RECORDS} SET body = replace(body, '100', '1') WHERE seq = 2", "2 was changed"),
        (f"DELETE FROM {RECORDS} WHERE seq = 3", "3 was removed"),
    ],
)
async def test_an_export_shows_what_the_tables_owner_did(start, sql, admin, tampering, problem):
    await write(sql, "a", "b", "c", amount=100)
    url = await start()
    await eventually(lambda: sql.fetchval(f"SELECT max(seq) = 3 FROM {CHECKPOINTS}"))
    await sql.execute(f"ALTER TABLE {RECORDS} DISABLE TRIGGER USER; {tampering}")
    with pytest.raises(Unverified, match=problem):
        await exported(admin, url)


async def test_a_key_can_be_rotated(start, serve, sql, admin):
    await write(sql, "under the old key")
    url = await start()
    await eventually(lambda: sql.fetchval(f"SELECT count(*) FROM {CHECKPOINTS}"))
    await serve.stop(url)
    await write(sql, "under the new key")
    assert len(await exported(admin, await start(NEXT_KEY), [KEY, NEXT_KEY])) == 2


async def test_pages_are_exact_bounded_and_for_admins(start, sql, admin, token, keys, monkeypatch):
    url = f"{await start()}/api/review/audit"
    payload = {"z": 2**200 + 1, "a": "\0 \u2028 é 🙂"}
    await write(sql, "a/b", "other", "a/b", "a/b", payload=payload)

    async def page(**query):
        answer = (await admin.get(url, params={"node_exec_id": "a/b", **query})).json()
        assert all(
            list(i["details"]["payload"].items()) == [*payload.items()] for i in answer["items"]
        )
        return [item["seq"] for item in answer["items"]], answer["next_cursor"]

    assert await page(limit=2) == ([1, 3], "3")
    assert await page(limit=1, cursor="3") == ([4], None)
    assert await page(limit=1000) == ([1, 3, 4], None)
    monkeypatch.setattr(routes, "PAGE_BYTES", 1)
    assert await page() == ([1], "1")
    for query in ({"limit": 1001}, {"cursor": 2**63}, {"node_exec_id": "\0"}):
        assert (await admin.get(url, params=query)).status_code == 422
    for path in ("", "/export"):
        for credential in (token(), keys["HANDRAIL_SERVICE_KEY"]):
            headers = {"Authorization": f"Bearer {credential}"}
            assert (await admin.get(url + path, headers=headers)).status_code == 403


async def test_without_a_key_the_log_is_chained_and_said_to_be_unsigned(
    start, sql, environment, handrail, capsys
):
    await start(key="", at=environment["HANDRAIL_REVIEW_URL"])
    assert "HANDRAIL_AUDIT_KEY is not set" in "".join(capsys.readouterr())
    await write(sql, "a")
    export = await handrail("audit", "export", "--user", "root")
    assert "unsigned" in export.stderr
    assert json.loads(export.stdout.splitlines()[1])["seq"] == 1
    key = SigningKey(KEY).public
    verdict = await handrail(
        "audit", "verify", "-", "--public-key", key, "--json", input=export.stdout, check=False
    )
    assert (verdict.returncode, verdict.json()["verified"]) == (1, False)
    assert "unsigned" in verdict.stderr


async def test_a_failed_export_leaves_the_earlier_file(environment, handrail, tmp_path):
    (tmp_path / "audit.jsonl").write_text("earlier")
    result = await handrail("audit", "export", "--user", "root", "-o", "audit.jsonl", check=False)
    assert (result.returncode, "unavailable" in result.stderr) == (1, True)
    assert [(f.name, f.read_text()) for f in tmp_path.iterdir()] == [("audit.jsonl", "earlier")]


def test_a_malformed_key_stops_start_up_without_being_quoted(environment):
    with pytest.raises(
        ConfigurationError, match=r"^HANDRAIL_AUDIT_KEY: must be the base64 of 32 bytes$"
    ):
        ReviewSettings.from_environment(environment | {"HANDRAIL_AUDIT_KEY": KEY[:-4]})
