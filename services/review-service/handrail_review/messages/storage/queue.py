"""The outbox's rows for people: a change that they must hear of, and each one's message."""

from collections.abc import Sequence
from datetime import datetime
from typing import NamedTuple

from handrail import jsontext
from handrail.models.people import Delegation
from handrail_review.deliveries.addresses import (
    MAIL,
    NOTIFY_LANE,
    PEOPLE_LANE,
    SLACK,
    SUBJECT_SEPARATOR,
    Address,
    Reason,
    subject_of,
)
from handrail_review.messages.notice import Notice
from handrail_review.messages.storage import reminders
from handrail_review.schema import outbox
from handrail_service.outbox.messages import Outgoing
from handrail_service.storage.database import Queries
from handrail_service.storage.writer import Write

_RECIPIENT = "convert_from(body, 'UTF8')::json ->> 'user_id'"
# The people with a summary still unsent. `Pace.summary_at` cannot say, as sending may be late.
AWAITING_A_SUMMARY = f"""ARRAY(
    SELECT {_RECIPIENT} FROM {outbox.table}
    WHERE subject = '{subject_of("summary")}' AND attempts = 0 AND due_at IS NOT NULL
)"""
_TRY_LOCK = f"SELECT pg_try_advisory_xact_lock(hashtext('{outbox.table} {PEOPLE_LANE}'))"
_HAS_WORK = f"""
    SELECT EXISTS (SELECT FROM {outbox.table} WHERE lane = '{PEOPLE_LANE}')
        OR EXISTS (SELECT FROM {reminders.table} WHERE due_at <= now())
"""
_TAKE = f"""
    DELETE FROM {outbox.table} WHERE id IN (
        SELECT id FROM {outbox.table} WHERE lane = '{PEOPLE_LANE}'
        ORDER BY id LIMIT :most FOR UPDATE SKIP LOCKED
    ) RETURNING subject, body
"""
# While a mail server is down, equal reminders and summaries must not pile up behind the first.
_ADD = f"""
    INSERT INTO {outbox.table} (lane, address, subject, body, due_at)
    SELECT '{NOTIFY_LANE}', * FROM unnest(
        :addresses::text[], :subjects::text[], :bodies::bytea[], :times::timestamptz[]
    ) AS new (address, subject, body, due_at)
    WHERE NOT EXISTS (
        SELECT FROM {outbox.table} AS old
        WHERE (old.subject, old.address, old.body) = (new.subject, new.address, new.body)
            AND old.due_at IS NOT NULL AND (attempts = 0 OR last_error IS NOT NULL)
    )
"""


class Happening(NamedTuple):
    reason: Reason
    review_id: str
    turn: str | None = None
    """Set if people were asked anew."""
    concerns_deputies: bool = False
    deputy: str | None = None
    giver: str | None = None
    """A new delegation has a `deputy` and a `giver`, and no review."""

    @property
    def is_a_change(self) -> bool:
        return self.reason not in ("requested", "delegated")


class Parcel(NamedTuple):
    to: Address
    notice: Notice
    due_at: datetime


def tell_deputy(delegation: Delegation) -> list[Write]:
    body = jsontext.dumps({"deputy": delegation.to, "giver": delegation.user_id})
    return outbox.add([Outgoing(PEOPLE_LANE, "", body, subject_of("delegated"))])


async def has_work(queries: Queries) -> bool:
    return bool(await queries.value(_HAS_WORK))


async def is_ours(transaction: Queries) -> bool:
    """Try the lock. One replica at a time works through the rows, so no message counts twice."""
    return bool(await transaction.value(_TRY_LOCK))


async def take(transaction: Queries, most: int) -> list[Happening]:
    return [
        Happening(*row["subject"].split(SUBJECT_SEPARATOR), **jsontext.loads_trusted(row["body"]))
        for row in await transaction.fetch(_TAKE, most=most)
    ]


async def publish(transaction: Queries, events: Sequence[Outgoing]) -> None:
    await transaction.fetch_each(outbox.insert.sql, [each.values for each in outbox.add(events)])


async def drop_for(transaction: Queries, user_id: str) -> None:
    """A person's messages that wait, or that failed."""
    # Other rows' bodies may not be JSON, and only CASE fixes the order of two conditions.
    dropping = f"""
        DELETE FROM {outbox.table} WHERE :id = CASE
            WHEN lane = '{NOTIFY_LANE}' AND address = ANY(:addresses) THEN {_RECIPIENT}
        END
    """
    await transaction.fetch(dropping, addresses=[MAIL.name, SLACK.name], id=user_id)


async def add(transaction: Queries, parcels: Sequence[Parcel]) -> None:
    await transaction.fetch(
        _ADD,
        addresses=[each.to.name for each in parcels],
        subjects=[subject_of(each.notice.reason, each.notice.review_id) for each in parcels],
        bodies=[each.notice.model_dump_json().encode() for each in parcels],
        times=[each.due_at for each in parcels],
    )
