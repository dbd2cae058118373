"""Erasable records, from a service's writes to the verdict on its export."""

import asyncio
import functools
import hashlib
import io
import json

import asyncpg
import pytest

from handrail.models import AuditEvent, AuditRecord
from handrail_review.audit import commands
from handrail_review.audit import storage as audit
from handrail_review.audit.keys import PublicKey, SigningKey, new_key
from handrail_review.audit.verify import Unverified, verify
from handrail_review.erasure.storage import audit as audit_erasing
from handrail_review.reviews.storage.changes import STATEMENTS
from handrail_service.storage.database import Database
from handrail_service.storage.writer import Writer
from review_desk import REFUNDS

KEY = new_key()


@pytest.fixture
def start(open_desk):
    return functools.partial(open_desk, REFUNDS, audit_key=KEY)


@pytest.fixture
async def erase(database_url):
    """The audit log's part of an erasure. It returns the number of records that it had to leave."""
    database = Database(database_url, 2)

    async def erase(*ids):
        async with Writer(database, STATEMENTS).transaction() as (transaction, writes):
            writes += await audit_erasing.erase(transaction, ids, "user:root", {"reason": "Asked"})
            return await audit_erasing.count_permanent(transaction, ids)

    yield erase
    database.close()


async def exported(desk):
    return (await desk.get("root", "/audit/export", expect=None)).content


def verified(export, anchor=None):
    seq, _, head = anchor.head.partition(":") if anchor else (0, "", "")
    anchors = {int(seq): head} if anchor else {}
    return verify(io.BytesIO(export), [PublicKey(SigningKey(KEY).public)], anchors)


def version(export):
    return json.loads(export.splitlines()[0])["version"]


async def trail(desk, review_id):
    return (await desk.get("root", "/audit", node_exec_id=review_id))["items"]


async def test_a_stored_record_of_format_1_stays_whole_beside_erasable_ones(start, erase, sql):
    desk = await start()
    body = {"event": "requested", "at": "2026-01-01T00:00:00Z", "actor": "service"}
    body |= {"node_exec_id": "old", "policy": None, "digest": "", "details": {"to": "for good"}}
    insert = "INSERT INTO audit_records (node_exec_id, body) VALUES ('old', $1)"
    await sql.execute(insert, json.dumps(body, separators=(",", ":")))
    before = await exported(desk)
    await desk.request("new", payload := {"z": 2**200, "a": "\0 é 🙂 forgotten"})
    assert json.dumps((await trail(desk, "new"))[0]["details"]["payload"]) == json.dumps(payload)

    assert await erase("old", "new") == 1
    after = await exported(desk)
    assert (b"for good" in after, b"forgotten" in after) == (True, False)
    assert (version(before), verified(after, anchor=verified(before)).erased) == (2, 1)
    assert (await trail(desk, "old"))[0]["details"] == {"to": "for good"}


def test_the_sdk_reads_a_kind_of_record_that_it_does_not_know():
    fields = {"seq": 1, "hash": "", "at": 0, "actor": "", "node_exec_id": "", "details": {}}
    fields |= {"policy": None, "digest": None}
    assert AuditRecord(event="voted", **fields).event is AuditEvent.VOTED
    assert AuditRecord(event="newer", **fields).event == "newer"


async def test_erasing_leaves_who_decided_what_and_nothing_to_check_a_guess_by(start, erase, sql):
    desk = await start()
    asked = await desk.refund("gone", 77123)
    await desk.refund("other", 10)
    edit = {"reviewed_data": {"amount": 66123}, "digest": asked["digest"]}
    edited = await desk.vote("fay", "gone", message="Her card", **edit)
    before = await exported(desk)
    contents = [
        line["content"] for line in map(json.loads, before.splitlines()) if "content" in line
    ]
    assert len({content["salt"] for content in contents}) == len(contents) == 4

    assert await erase("gone") == 0
    after = await exported(desk)
    stored = await sql.fetchval("SELECT json_agg(r)::text FROM audit_records r")
    secrets = (
        ":77123",
        ":66123",
        "Her card",
        asked["digest"],
        edited["digest"],
        contents[0]["salt"],
    )
    for secret in secrets:
        assert secret in before.decode()
        assert secret not in after.decode() + stored
    unsalted = {name: value for name, value in contents[0].items() if name != "salt"}
    guess = hashlib.sha256(json.dumps(unsalted, separators=(",", ":")).encode()).hexdigest()
    assert guess not in stored
    assert verified(after, anchor=verified(before)).erased == 3

    *records, last = await trail(desk, "gone")
    assert [(r["erased"], r["digest"], r["details"]) for r in records] == [(True, "", {})] * 3
    assert (records[2]["actor"], records[2]["kept"]["approved"]) == ("user:fay", True)
    assert (await trail(desk, "other"))[0]["details"]["payload"] == {"amount": 10}
    assert (last["event"], last["details"]) == (
        "erased",
        {"reason": "Asked", "node_exec_ids": ["gone"]},
    )


async def test_what_the_tables_owner_does_to_content_is_refused_or_shown(start, erase, sql):
    desk = await start()
    for review_id in ("a", "b"):
        await desk.refund(review_id, 100)
    await erase("a")
    for change in ("'{}'", "NULL"):
        with pytest.raises(asyncpg.RestrictViolationError):
            await sql.execute(f"UPDATE audit_records SET content = {change} WHERE content > ''")

    await sql.execute("SET session_replication_role = replica")  # No trigger fires.
    for change, problem in (
        ("replace(content, ':100', ':1')", "content of record 2 was changed"),
        ("''", "content of record 2 was removed, with no erasure on record"),
        ("NULL", "content of record 2 was removed, with no erasure on record"),
    ):
        await sql.execute(f"UPDATE audit_records SET content = {change} WHERE node_exec_id = 'b'")
        with pytest.raises(Unverified, match=problem):
            verified(await exported(desk))


async def test_an_export_that_an_erasure_overtakes_still_verifies(start, erase, monkeypatch):
    desk = await start()
    await asyncio.gather(*(desk.request(review_id) for review_id in "abc"))
    read_page = audit.page

    async def page(queries, after, limit, **filters):
        if after == 1:
            await erase("a", "b", "c")
        return await read_page(queries, after, limit, **filters)

    monkeypatch.setattr(commands, "EXPORT_ROWS", 1)
    monkeypatch.setattr(audit, "page", page)
    result = verified(await exported(desk))
    assert (result.records, result.erased) == (4, 2)
