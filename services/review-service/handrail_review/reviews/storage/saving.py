"""Saving a review's next version by one statement, with all that its change leaves elsewhere.

Each part selects from `saved`, so a change that has lost a race writes nothing. It then needs no
transaction, and the changes of many requests commit in one round trip.
"""

from handrail_review.agents.storage import stops
from handrail_review.audit.storage import records
from handrail_review.reviews.change import Change
from handrail_review.reviews.storage import lists, reviews, search, waiting_counts
from handrail_review.schema import outbox
from handrail_service.outbox.messages import RESUME_LANE
from handrail_service.storage.database import Row
from handrail_service.storage.sql import equal, listed
from handrail_service.storage.writer import LIMIT_LOCK_WAITS, Statement, Write

WAKEUP_CHANNEL = "handrail_review"

_IS_STOPPED = stops.covers(":agent", ":node_id", ":user_id", ":graph_exec_id")
# Only the statement can count what still waits in the run.
_WITH_COUNT = """convert_to((
    convert_from(bytes, 'UTF8')::jsonb || (SELECT to_jsonb(counted) FROM counted)
)::text, 'UTF8')"""

# A condition on a value is a subquery. Otherwise PostgreSQL would plan anew for each change.
SAVE = Statement(
    f"""
    WITH attempt AS MATERIALIZED (
        SELECT :version::int = 1 AS is_new WHERE {LIMIT_LOCK_WAITS} AND NOT (
            (SELECT :yields_to_stops::boolean)
            AND EXISTS (SELECT FROM {stops.table} AS stop WHERE {_IS_STOPPED})
        )
    ), added AS (
        INSERT INTO {reviews.table} ({listed(reviews.WRITTEN)})
        SELECT {", ".join(f":{name}" for name in reviews.WRITTEN)} FROM attempt WHERE is_new
        ON CONFLICT DO NOTHING RETURNING position
    ), changed AS (
        UPDATE {reviews.table} SET {", ".join(equal(reviews.CHANGING))},
            edited_payload = coalesce(:edited_payload, edited_payload)
        WHERE (SELECT NOT is_new FROM attempt)
            AND node_exec_id = :node_exec_id AND version = :version - 1
            AND clock_timestamp() < coalesce(:valid_until::timestamptz, 'infinity')
        RETURNING position
    ), saved AS (
        SELECT position FROM added UNION ALL SELECT position FROM changed
    ), listed AS (
        INSERT INTO {lists.reviewers} AS listed (principal, position, waiting)
        SELECT principal, position, is_asked::boolean
        FROM saved, json_each_text(:audience_now) AS named (principal, is_asked)
        ON CONFLICT (principal, position) DO UPDATE SET waiting = excluded.waiting
        WHERE listed.waiting <> excluded.waiting
    ), to_index AS (
        INSERT INTO {search.backlog} (position)
        SELECT position FROM saved WHERE (SELECT :has_new_text::boolean)
    ), counted AS (
        INSERT INTO {waiting_counts.table} AS run (user_id, graph_exec_id, waiting)
        SELECT :user_id, :graph_exec_id, :more_waiting FROM saved
        WHERE (SELECT :more_waiting::int <> 0)
        ON CONFLICT (user_id, graph_exec_id) DO UPDATE SET waiting = run.waiting + :more_waiting
        RETURNING waiting
    ), recorded AS (
        INSERT INTO {records} (node_exec_id, agent, body, content)
        SELECT :node_exec_id, :agent, body, content
        FROM saved, json_to_recordset(:records) AS record (body text, content text)
    ), unpaused AS (
        -- A `REVIEW` event that is still unsent would show a pause that is over.
        DELETE FROM {outbox.table} WHERE (SELECT :more_waiting < 0 FROM saved) AND id = (
            SELECT id FROM {outbox.table} WHERE subject = :node_exec_id FOR UPDATE SKIP LOCKED
        )
    ), told AS (
        INSERT INTO {outbox.table} (lane, address, body, subject, trace)
        SELECT lane, address, CASE lane WHEN '{RESUME_LANE}' THEN {_WITH_COUNT} ELSE bytes END,
            subject, trace
        FROM saved, json_to_recordset(:messages)
            AS message (lane text, address text, body text, subject text, trace text),
            decode(body, 'base64') AS bytes
    )
    SELECT count(*) = 1 AS is_saved, count(
        CASE WHEN :watched AND :more_waiting < 0
        THEN pg_notify('{WAKEUP_CHANNEL}', :node_exec_id) END
    ) FROM saved
    """,
    is_whole=True,
    lock_order=("user_id", "graph_exec_id", "node_exec_id"),
)


def save(change: Change) -> Write:
    review, records, messages = change.review, change.records, change.messages
    asked = review.panel if review.is_waiting else ()
    values = reviews.next_version(review) | {
        "valid_until": change.valid_until,
        "yields_to_stops": change.yields_to_stops,
        "audience_now": {name: name in asked for name in review.audience if change.news},
        "has_new_text": change.news not in (None, "outcome"),
        "more_waiting": change.starts_wait - change.ends_wait,
        "records": [{"body": each.body, "content": each.content} for each in records],
        "messages": messages,
        "lock_timeout": None,
    }
    size = sum(each.size for each in records) + sum(len(each.body) for each in messages)
    return Write(SAVE, values, size)


def lanes_in(saved: list[Row]) -> set[str]:
    return {each.lane for values in saved for each in values["messages"]}
