"""The transactional outbox: messages are rows, written with the change that they tell of."""

from collections.abc import Iterable

from sqlalchemy import (
    BigInteger,
    Column,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    func,
)

from handrail_service.outbox.messages import Outgoing
from handrail_service.storage.sql import Time, insert_into
from handrail_service.storage.writer import Statement, Write

_WRITTEN = ("lane", "address", "body", "subject", "trace")


class Outbox:
    """A service's table of messages. A row is deleted once its message is confirmed."""

    def __init__(self, metadata: MetaData) -> None:
        self.table = Table(
            "outbox",
            metadata,
            Column("id", BigInteger, Identity(), primary_key=True),
            Column("lane", Text, nullable=False),
            Column("address", Text, nullable=False),
            Column("body", LargeBinary, nullable=False),
            Column("subject", Text),
            Column("trace", Text),
            Column("created_at", Time, nullable=False, server_default=func.now()),
            # Null once a sender has given up; the broker's lanes never do.
            Column("due_at", Time, server_default=func.now()),
            Column("attempts", Integer, nullable=False, server_default="0"),
            Column("last_error", Text),
            Index("outbox_lane", "lane", "id"),
            Index("outbox_subject", "subject", postgresql_where="subject IS NOT NULL"),
        )
        self.insert = Statement(insert_into(self.table, _WRITTEN))

    def add(self, messages: Iterable[Outgoing]) -> list[Write]:
        return [
            Write(self.insert, {n: getattr(each, n) for n in _WRITTEN}, size=len(each.body))
            for each in messages
        ]

    def lease(self, which: str, order: str) -> str:
        """A statement that takes the `:most` due rows, as `this`, and hides them for a `:lease`."""
        return f"""
            WITH due AS MATERIALIZED (
                SELECT id AS due_id FROM {self.table} AS this WHERE {which} AND due_at <= now()
                ORDER BY {order} LIMIT :most FOR UPDATE SKIP LOCKED
            )
            UPDATE {self.table} SET attempts = attempts + 1, due_at = now() + :lease::interval
            FROM due WHERE id = due_id
            RETURNING id, lane, address, body, trace, created_at, due_at, attempts
        """
