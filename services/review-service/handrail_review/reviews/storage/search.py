"""Searching reviews for words.

`holds_all` alone says whether a review matches. The index only names candidates for it, so an
index that is behind, or that holds what a caller may not see, changes no answer.
"""

import string
from collections.abc import Iterable, Sequence

from sqlalchemy import BigInteger, Column, Identity, Index, Table, Text

from handrail_review.reviews.storage import reviews
from handrail_review.reviews.storage.reviews import EACH_VOTE, POLICY
from handrail_review.reviews.words import Word, without_accents
from handrail_review.schema import metadata
from handrail_service.storage.database import Pool, Queries
from handrail_service.storage.pages import Listing

# Past this, words are common enough that reading the newest reviews soon fills a page.
MAX_CANDIDATES = 20_000

texts = Table(
    "search_texts",
    metadata,
    Column("position", BigInteger, primary_key=True, autoincrement=False),
    Column("folded", Text, nullable=False),
    Index(
        "search_trigrams",
        "folded",
        postgresql_using="gin",
        postgresql_ops={"folded": "gin_trgm_ops"},
    ),
)
# Whatever changes a text that is searched adds a row, in the same transaction.
backlog = Table(
    "search_backlog",
    metadata,
    Column("id", BigInteger, Identity(), primary_key=True),
    Column("position", BigInteger, nullable=False),
)

_IDS = ("node_exec_id", "graph_exec_id")
_SEARCHED = f"""
    node_id, user_id, agent, graph_id, {POLICY},
    instructions, context, review_message, original_payload, edited_payload
"""
_LETTERS = (string.ascii_lowercase + string.digits).encode()
_PLAIN = bytes(
    _LETTERS[byte % len(_LETTERS)] if byte > 127 else byte if byte in _LETTERS else ord(" ")
    for byte in range(256)
)
_UTF8_LEADS = bytes(range(0xC0, 0x100))


def fold(text: str) -> str:
    """`text` in ASCII letters, digits and spaces, which pg_trgm indexes in every locale.

    If one text holds another, in any letter case and with any accents, so do their folded forms.
    """
    bare = without_accents(text.upper().casefold())
    return bare.encode().translate(_PLAIN, _UTF8_LEADS).decode()


def _text(ids: Iterable[str], vote_is_shown: str) -> str:
    return f"""concat_ws(' ', {", ".join(ids)}, {_SEARCHED}, (
        SELECT string_agg(concat_ws(' ', vote -> 'user_id', vote ->> 'name'), ' ')
        FROM {EACH_VOTE} WHERE {vote_is_shown}
    ))"""


def holds_all(words: Sequence[Word], vote_is_shown: str) -> tuple[str, dict[str, list[str]]]:
    """A condition on a review, and its values. An id is searched only if a word names it."""
    named_ids = (f"CASE WHEN {name} ~ ANY(:in_ids::text[]) THEN {name} END" for name in _IDS)
    values = {"in_text": [word.in_text for word in words], "in_ids": [word.in_id for word in words]}
    return f"{_text(named_ids, vote_is_shown)} ~ ALL(:in_text::text[])", values


async def candidates(database: Pool, words: Iterable[str]) -> list[int] | None:
    """The positions of all reviews that may hold these words, or None if there are too many."""
    likes = {f"word_{number}": _like(word) for number, word in enumerate(words)}
    found = f"""
        SELECT position FROM {texts} WHERE {" AND ".join(f"folded LIKE :{name}" for name in likes)}
        UNION ALL SELECT position FROM {backlog} LIMIT {MAX_CANDIDATES + 1}
    """
    statement = f"""
        SELECT CASE WHEN count(*) <= {MAX_CANDIDATES} THEN coalesce(array_agg(position), '{{}}') END
        FROM ({found}) AS found
    """
    # The index suits a rare word and not a common one, so no plan is kept.
    async with database.transaction(plan_cache_mode="force_custom_plan", jit="off") as transaction:
        positions: list[int] | None = await transaction.value(statement, **likes)
    return positions


def _like(word: str) -> str:
    # What JSON escapes has two spellings, and a number may be stored without its commas.
    parts = (fold(char) if char.isprintable() and char not in '"\\,' else "%" for char in word)
    return f"%{''.join(parts)}%"


_TEXTS = Listing(
    # `OFFSET 0` keeps each text from being put together twice.
    f"""
    SELECT * FROM (
        SELECT position, {_text(_IDS, "true")} AS whole FROM {reviews.table}
        WHERE position = ANY(:positions) ORDER BY position OFFSET 0
    ) AS written
    """,
    "position",
    lambda row: (row["position"], fold(row["whole"])),
    newest_first=False,
    size="octet_length(whole)",
)
_STORE = f"""
    INSERT INTO {texts} AS stored SELECT * FROM unnest(:positions::bigint[], :folded::text[])
    ON CONFLICT (position) DO UPDATE SET folded = excluded.folded
    WHERE stored.folded <> excluded.folded
"""
_LOCK = "handrail_review.search"


async def index_some(database: Pool, most: int) -> int:
    """Work off up to `most` rows of the backlog, or fewer if they are large. Returns how many."""
    async with database.transaction(synchronous_commit="off", jit="off") as transaction:
        await transaction.lock(_LOCK)
        noted = await transaction.fetch(f"SELECT * FROM {backlog} ORDER BY id LIMIT :n", n=most)
        if not noted:
            return 0
        left = set(await _index(transaction, [row["position"] for row in noted]))
        done = [row["id"] for row in noted if row["position"] not in left]
        await transaction.fetch(f"DELETE FROM {backlog} WHERE id = ANY(:done)", done=done)
        return len(done)


async def forget(transaction: Queries, review_ids: Sequence[str]) -> None:
    """Drop the texts of reviews that this transaction erases. The backlog brings back their ids."""
    # Or a text that was read before the erasure could be stored after it.
    await transaction.lock(_LOCK)
    among = f"SELECT position FROM {reviews.table} WHERE node_exec_id = ANY(:ids)"
    forgetting = f"DELETE FROM {texts} WHERE position = ANY(ARRAY({among}))"
    await transaction.fetch(forgetting, ids=review_ids)
    noting = f"""INSERT INTO {backlog} (position)
        SELECT position FROM {reviews.table} WHERE node_exec_id = ANY(:ids)"""
    await transaction.fetch(noting, ids=review_ids)


async def _index(transaction: Queries, positions: list[int]) -> list[int]:
    """Store a page of these reviews' texts, and return the positions that it had no room for."""
    page = await _TEXTS.page(transaction, [], limit=len(positions), positions=positions)
    read = dict(page.items)
    await transaction.fetch(_STORE, positions=[*read], folded=[*read.values()])
    return [each for each in positions if each not in read] if page.next_cursor else []


async def has_trigrams(queries: Queries) -> bool:
    return bool(await queries.value(f"SELECT to_regclass('{metadata.schema}.search_trigrams')"))
