"""Reading a whole table for a phrase, a page at a time. No index can, since none knows escapes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import Table

from handrail import jsontext
from handrail_service.mentions.phrase import Phrase
from handrail_service.process.fairness import off_the_loop
from handrail_service.storage.database import Queries, Row
from handrail_service.storage.pages import MAX_BYTES

# A vote that arrives meanwhile waits for the page, so a page must cost less than a vote.
ROWS_AT_ONCE = 250


class Place(NamedTuple):
    name: str
    text: str
    """SQL for some JSON text, or null."""
    content: Callable[[Any], Any] = lambda value: value
    """Picks from that JSON what users and agents wrote."""


class Bookmark(NamedTuple):
    after: list[Any]
    """The key of the last row that was read."""
    rows: int = ROWS_AT_ONCE
    """How many to ask for next. To measure a row is to read it, so after large ones it is few."""


class Scanned(NamedTuple):
    hits: list[tuple[Row, list[str]]]
    """Each with the names of the places that hold the phrase."""
    read: int
    bookmark: Bookmark | None
    """None at the table's end."""


@dataclass(frozen=True)
class Source:
    table: Table
    key: Sequence[str]
    """Columns with an index, which together are unique and never change."""
    about: Sequence[str]
    """Other columns, for a hit to tell whose it is."""
    places: Sequence[Place]

    async def scan(self, queries: Queries, phrase: Phrase, bookmark: Bookmark | None) -> Scanned:
        after, most = bookmark or Bookmark([])
        keys = {f"key_{number}": value for number, value in enumerate(after)}
        rows = await queries.fetch(self._page(list(keys)), most=most, **keys)
        if not rows:
            return Scanned([], 0, None)
        size = rows[-1]["bytes_so_far"]
        hits = await off_the_loop(size, lambda: self._hits(phrase, rows))
        last = [rows[-1][name] for name in self.key]
        return Scanned(hits, len(rows), Bookmark(last, min(ROWS_AT_ONCE, 2 * len(rows))))

    async def estimate(self, queries: Queries) -> int:
        """About how many rows there are."""
        estimating = f"""
            SELECT greatest(reltuples::bigint, pg_stat_get_live_tuples(oid)) FROM pg_class
            WHERE oid = '{self.table}'::regclass
        """
        return int(await queries.value(estimating))

    def _page(self, after: list[str]) -> str:
        key = ", ".join(self.key)
        past = f"({key}) > ({', '.join(f':{name}' for name in after)})" if after else "true"
        texts = ", ".join(place.text for place in self.places)
        return f"""
            SELECT * FROM (
                SELECT *, sum(bytes) OVER (ORDER BY {key}) AS bytes_so_far FROM (
                    SELECT {", ".join([*self.key, *self.about])}, ARRAY[{texts}] AS texts
                    FROM {self.table} WHERE {past} ORDER BY {key} LIMIT :most
                ) AS found, octet_length(array_to_string(texts, '')) AS bytes
            ) AS measured WHERE bytes_so_far - bytes < {MAX_BYTES} ORDER BY {key}
        """

    def _hits(self, phrase: Phrase, rows: list[Row]) -> list[tuple[Row, list[str]]]:
        likely = (row for row in rows if phrase.is_in_text(",".join(filter(None, row["texts"]))))
        return [(row, names) for row in likely if (names := self._holding(phrase, row))]

    def _holding(self, phrase: Phrase, row: Row) -> list[str]:
        return [
            place.name
            for place, text in zip(self.places, row["texts"], strict=True)
            if text and phrase.is_in(place.content(jsontext.loads_trusted(text)))
        ]
