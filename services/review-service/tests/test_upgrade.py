"""What the migrations from schema 0011 make of stored reviews, grants and totals."""

import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
from alembic import command

from handrail_review.budgets.storage import uncounted_in
from handrail_review.policies.totals import Total
from handrail_review.reviews.storage import lists, reviews
from handrail_service.storage.database import Database, connect
from handrail_service.storage.migrations import migrate

LONG_AGO = "2020-01-01T00:00:00Z"
DISPATCHED = {"status": "dispatched", "message": "\0", "reported_at": LONG_AGO}


@pytest.fixture
async def old(empty_database_url, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(command, "upgrade", lambda config, _, to=command.upgrade: to(config, "0011"))
        await migrate(empty_database_url, "handrail_review")
    connection = await connect(empty_database_url)
    await connection.execute("SET search_path = handrail_review")
    yield connection
    connection.terminate()


async def store(old, table, **row):
    names = ", ".join(row)
    source = f"json_populate_record(null::{table}, $1::text::json)"
    # A column of JSON may hold NUL, which only gets past `json_populate_record` in disguise.
    text = json.dumps(row).replace("\\u0000", "NUL")
    await old.execute(f"INSERT INTO {table} ({names}) SELECT {names} FROM {source}", text)


async def store_review(old, review_id, **columns):
    row = dict.fromkeys(("node_id", "user_id", "graph_exec_id", "graph_id", "digest"), "shop")
    row |= dict.fromkeys(("editable", "processed", "watched", "escalated"), False)
    row |= {"version": 1, "graph_version": 1, "instructions": "", "original_digest": "shop"}
    row |= {"terms": {}, "audience": [], "votes": [], "status": "WAITING"}
    row |= {"created_at": LONG_AGO, "updated_at": LONG_AGO}
    await store(old, "reviews", node_exec_id=review_id, **row | columns)


async def test_old_rows_open_whole_and_spoilt_totals_are_mended(old, empty_database_url):
    def holding(key, amount, total):
        return {"amounts": [{"total": "t", "key": key, "amount": amount}], "totals": {"t": total}}

    await store_review(old, "spoilt", **holding("a", "5600.5", 600.5))
    await store_review(old, "sound", **holding("b", "7", 7))
    await store_review(old, "closed", **holding("c", "1E+120", 10**120))
    await store_review(old, "paid", status="APPROVED", totals={"t": -4999, "other": 3})
    for key, waiting in (("a", 600.5), ("b", 7), ("d", -5000)):
        account = {"waiting": waiting, "approved": 11, "changed_at": LONG_AGO}
        await store(old, "accounts", total="t", key=key, **account)

    stages = [{"reviewers": ["group:leads"], "quorum": 1}] * 2
    terms = {"policy": "large", "reviewers": ["stages"], "quorum": 2}
    await store_review(old, "staged", terms=terms, stages=stages, show_run=True, graph_id="chat")

    acted = {"status": "APPROVED", "outcome": DISPATCHED}
    await store_review(old, "killed", **acted)
    await store_review(old, "tool's", **acted, resume_queue="tool-runner")
    await store_review(old, "hook's", **acted, graph_id="codex", node_id="codex.sh", agent="a/b")
    await store_review(old, "settled", status="APPROVED", outcome=DISPATCHED | {"status": "failed"})
    body = '{"event":"settled","actor":"user:root","details":{"message":"NUL"}}'
    await store(old, "audit_records", node_exec_id="settled", body=body)
    await store_review(old, "granted", status="APPROVED", resolution="grant")
    body = '{"event":"grant_used","actor":"system","details":{"grant_id":"long"}}'
    await store(old, "audit_records", node_exec_id="granted", body=body)
    await old.execute(r"""
        UPDATE reviews SET outcome = replace(outcome::text, 'NUL', '\u0000')::json;
        ALTER TABLE audit_records DISABLE TRIGGER USER;
        UPDATE audit_records SET body = replace(body, 'NUL', '\u0000');
    """)

    grant = dict.fromkeys(("user_id", "graph_id", "node_id", "granted_by", "node_exec_id"), "shop")
    grant |= {"fingerprint": "", "uses": 0, "created_at": LONG_AGO}
    await store(old, "grants", id="long", expires_at="2999-01-01T00:00:00Z", **grant)
    await store(old, "grants", id="over", expires_at=LONG_AGO, **grant)

    await migrate(empty_database_url, "handrail_review")

    waiting = dict(map(tuple, await old.fetch("SELECT key, waiting FROM accounts")))
    assert waiting == {"a": 5600.5, "b": 7, "c": 10**120, "d": 0}
    long, over = await old.fetch("SELECT agent, expires_at - now() FROM grants ORDER BY id")
    assert long[0] == "shop" and timedelta(days=89) < long[1] <= timedelta(days=90)
    assert over[1] < timedelta()

    database = Database(empty_database_url, 1)
    try:
        names = ["spoilt", "sound", "paid", "staged", "settled", "granted"]
        found = {each.node_exec_id: each for each in await reviews.read(database, names)}
        unknown = (await lists.unknown_actions(database, None, 10)).items
    finally:
        database.close()
    assert [review.node_exec_id for review in unknown] == ["killed"]
    assert (found["settled"].settled_by, found["granted"].grant_id) == ("root", "long")
    assert await old.fetchval("SELECT array_agg(agent) FROM audit_records") == ["shop", "shop"]
    totals = [found[name].totals for name in ("spoilt", "sound", "paid")]
    assert totals == [{"t": None}, {"t": 7}, {"t": None, "other": 3}]
    staged = found["staged"]
    assert (staged.panel, staged.terms.reviewers) == (("group:leads",), ())
    assert (staged.terms.show_run, staged.agent, found["sound"].agent) == (True, None, "shop")


async def test_old_counts_of_uncounted_approvals_are_kept_and_indexed(old, empty_database_url):
    def day(number):
        return datetime(2020, 1, number, tzinfo=UTC)

    async def count(total, key, *days):
        account = {"total": total, "key": key, "waiting": 0, "approved": len(days)}
        await store(old, "accounts", **account, changed_at=str(day(days[-1])))
        for nth, at in enumerate(days, 1):
            await store(old, "account_marks", total=total, key=key, approved=nth, at=str(day(at)))

    await count("unknown old", "", 1, 3)
    await count("unknown both", "", 1, 3)
    await count("both", " unknown", 5, 7)
    await old.execute("""
        INSERT INTO accounts (total, key, waiting, approved, changed_at)
        SELECT 'both', md5(n::text), 0, 1, now() FROM generate_series(1, 1000) AS n
    """)
    await migrate(empty_database_url, "handrail_review")
    await old.execute("ANALYZE accounts")
    counts = await old.fetch("SELECT total, key FROM accounts WHERE length(key) < 32 ORDER BY 1")
    assert list(map(tuple, counts)) == [("both", " unknown"), ("old", " unknown")]

    database, plan = Database(empty_database_url, 1), []

    async def explained(sql, **values):
        plan[:] = await database.fetch(f"EXPLAIN {sql}", **values)
        return await database.value(sql, **values)

    try:
        for name, expected in (("old", [2, 1, 0, 0, 0]), ("both", [4, 3, 2, 1, 0])):
            total = Total(name=name, nodes=["refund"], window="1h")
            queries = SimpleNamespace(value=explained)
            found = [await uncounted_in(queries, total, day(n)) for n in (1, 2, 4, 6, 8)]
            assert found == expected, name
    finally:
        database.close()
    assert any("accounts_uncounted" in line["QUERY PLAN"] for line in plan)
