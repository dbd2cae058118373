"""Searching reviews, and the index behind it."""

import random

import pytest

from handrail import jsontext
from handrail_review.reviews import jobs
from handrail_review.reviews.storage import search
from handrail_review.reviews.words import without_accents
from handrail_service.storage.connecting import connect
from handrail_service.storage.database import Database
from handrail_service.storage.migrations import migrate
from review_desk import REFUNDS, ids
from tests.harness import eventually
from tests.harness.manual import examples_in

OWN_TEAM = """
[[policy]]
name = "team"
nodes = ["leave"]
reviewers = ["group:support"]
allow_owner = true
"""


@pytest.fixture
async def database(database_url):
    database = Database(database_url, 2)
    yield database
    database.close()


@pytest.fixture
async def desk(open_desk, monkeypatch):
    """Its index changes only when a test says so."""
    monkeypatch.setattr(jobs, "INDEX_REST_SECONDS", 3600)
    return await open_desk(REFUNDS + OWN_TEAM)


async def catch_up(database):
    while await search.index_some(database, 1000):
        pass


async def found(desk, q=None, who="root", **query):
    query |= {} if q is None else {"q": q}
    return "".join(sorted(ids((await desk.get(who, "/items", limit=100, **query))["items"])))


async def test_words_are_found_in_any_order_before_and_after_they_are_indexed(desk, database):
    await desk.request("X", {"order": "A-1042", "note": "Straße in Москва"}, context="Broken vase")
    await desk.request("Y", {"order": "A-1043", "city": "東京都"})
    await desk.refund("Z", 10)
    await catch_up(database)
    fay_lee = desk.token("u-77", ["support"], name="Fay Lée")
    await desk.vote(fay_lee, "Z", message="Seen\0twice", reviewed_data={"amount": 7.25})
    expected = {
        **dict.fromkeys(["order A-1042", " a-1042\u00a0 ORDER", "vase мОСК 042", "STRAßE"], "X"),
        **dict.fromkeys(["lÉe fay", "u-77", "7.25 twice", "other"], "Z"),
        **dict.fromkeys(["order a-1044", "vase 1043", "voted_at", "a_1042"], ""),
        "a-104": "XY",
        "東京": "Y",
    }

    for _ in ("behind", "up to date"):
        assert {q: await found(desk, q) for q in expected} == expected
        assert await found(desk, decided_by="u-77", policy="other") == "Z"
        await catch_up(database)
    assert await search.candidates(database, ["1042", "VASE"]) == [1]


async def test_a_search_finds_what_a_person_means(desk, database):
    async def refund(review_id, amount, **more):
        await desk.request(review_id, {"amount": amount, **more}, node_id="refund")

    await refund("X", 25, order="A-2001", customer="José Núñez", town="Łódź")
    await refund("Y", 12500.5, order="A-1042", customer="Nun\u0303ez Sørensen")
    await refund("9f25c0de", 7.25, order="B-1250")
    expected = {
        **dict.fromkeys(["refund for order A-2001", "amount 25", "$25.00", "jose LODZ"], "X"),
        **dict.fromkeys(["#A-1042", '("a-1042").', "12,500.50", "sorensen's refunds"], "Y"),
        **dict.fromkeys(["nunez", "NÚÑEZ", "nun\u0303ez"], "XY"),
        **dict.fromkeys(["9F25C0DE", "f25c0d", "7.25", "other 1250"], "9f25c0de"),
        **dict.fromkeys(["25c0", "with", "125", "refund for order A-2002"], ""),
        "large": "Y",
    }

    for _ in ("behind", "up to date"):
        assert {q: await found(desk, q) for q in expected} == expected
        await catch_up(database)


async def test_whatever_a_review_holds_is_found_by_any_part_of_it(desk, database):
    chance = random.Random(16)
    letters = "aB0 \"\\%_'\n\t\0\x7f\u2028ßİ\u0131ΣςéЖ京😀.*[-"
    texts = {name: "".join(chance.choices(letters, k=40)) for name in "VWXYZ"}
    for name, text in texts.items():
        await desk.request(name, {"text": text})
    await catch_up(database)

    for name, text in texts.items():
        # A part is found as it was sent, and as it is stored.
        for whole in (text, jsontext.dumps(text).decode()):
            for _ in range(10):
                start = chance.randrange(35)
                part = whole[start : start + chance.randint(1, 12)]
                if whole is text or part.isprintable():
                    assert name in await found(desk, part), repr(part)


def test_folding_keeps_together_every_letter_case_and_accent():
    for char in map(chr, range(0x20000)):  # No later plane has a letter with cases or accents.
        for other in (char.lower(), char.upper(), without_accents(char)):
            if other != char and len(other) == 1:
                assert search.fold(other) == search.fold(char)


async def test_a_search_tells_an_owner_nothing_of_voters_or_facts(desk, database):
    sam = desk.token("sam", ["support"], name="Sam Okafor")
    await desk.refund("X", 10, facts={"risk": "fraudster"})
    await desk.request("Y", node_id="leave")
    await desk.request("Z")
    await desk.vote(sam, "X")
    await desk.vote(sam, "Y")
    await desk.vote("alice", "Z")
    await catch_up(database)
    colleague, in_the_team = (desk.token(name, ["support"]) for name in ("sue", "alice"))
    same_person = desk.token("ALICE", ["support"])
    seen = {"root": "XY", colleague: "XY", "alice": "", in_the_team: "Y", same_person: "Y"}

    for who, expected in seen.items():
        shown = (await desk.get(who, "/items"))["items"]
        named = [each for each in shown if each["votes"][0]["user_id"] == "sam"]
        assert "".join(sorted(ids(named))) == expected
        assert await found(desk, "okafor", who) == expected
        assert await found(desk, who=who, decided_by="sam") == expected
        assert await found(desk, "fraudster", who) == ""
    assert await found(desk, who="alice", decided_by="alice") == "Z"


async def test_common_words_and_a_long_backlog_lose_nothing(desk, database, monkeypatch):
    monkeypatch.setattr(search, "MAX_CANDIDATES", 2)
    for name in "XYZ":
        await desk.request(name, f"common only-{name}")

    for _ in ("behind", "up to date"):
        assert await search.candidates(database, ["common"]) is None
        assert [await found(desk, q) for q in ("common", "only-x")] == ["XYZ", "X"]
        await catch_up(database)


async def test_large_reviews_are_indexed_a_few_at_a_time_and_to_their_end(desk, database):
    for name in "XYZ":
        await desk.request(name, f"{'filler ' * 200_000} last-{name}")

    assert [await search.index_some(database, 1000) for _ in range(3)] == [2, 1, 0]
    assert await search.candidates(database, ["last-z"]) == [3]


async def test_removed_content_leaves_the_index(open_desk, database, sql):
    desk = await open_desk()
    for name in "XY":
        await desk.request(name, f"secret{name}")

    async def holds(expected):
        return (
            await sql.fetchval("SELECT count(*) FROM search_texts WHERE folded ~ 'secret'")
            == expected
        )

    await eventually(lambda: holds(2))
    await sql.execute("UPDATE reviews SET original_payload = NULL WHERE node_exec_id = 'X'")
    await search.forget(database, ["X"])
    assert await holds(1)
    await eventually(lambda: sql.fetchval("SELECT count(*) = 2 FROM search_texts"))
    assert await holds(1)


async def test_the_trigram_index_serves_a_rare_word(database, sql):
    await sql.execute("""
        INSERT INTO search_texts SELECT n, md5(n::text) FROM generate_series(1, 20000) n;
        SELECT gin_clean_pending_list('search_trigrams');
        ANALYZE search_texts
    """)
    statement = "EXPLAIN SELECT position FROM search_texts WHERE folded LIKE '%c4ca4238%'"

    assert await search.candidates(database, ["C4CA4238"]) == [1]
    assert "search_trigrams" in str([*map(tuple, await sql.fetch(statement))])


async def test_a_role_that_may_not_create_extensions_can_migrate_and_search(
    empty_database_url, open_desk, serve
):
    role = f"plain_{empty_database_url.rpartition('/')[2]}"
    url = f"postgresql://{role}:secret@{empty_database_url.rpartition('@')[2]}"
    owner = await connect(empty_database_url)
    await owner.execute(f"""
        CREATE ROLE {role} LOGIN PASSWORD 'secret';
        CREATE SCHEMA handrail_review AUTHORIZATION {role}
    """)
    database = Database(url, 2)
    try:
        await migrate(url, "handrail_review")
        desk = await open_desk(database_url=url)
        await desk.request("X", "broken vase")
        await catch_up(database)

        assert not await search.has_trigrams(database)
        assert [await found(desk, q) for q in ("vase broken", "jug")] == ["X", ""]
        for statement in filter(str.strip, examples_in("reports.md", "sql")[0].split(";")):
            await owner.execute(statement)
        assert await search.has_trigrams(database)
        # With its role gone it would keep signing in, and dropping a database waits for that.
        await serve.stop(desk.url)
    finally:
        database.close()
        await owner.execute(f"REASSIGN OWNED BY {role} TO current_user; DROP ROLE {role}")
        await owner.close()
