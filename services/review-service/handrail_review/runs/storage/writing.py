"""Writing a batch of the history. Each statement takes all its rows at once, as arrays."""

from collections.abc import Collection, Mapping
from datetime import datetime

from handrail.models import OutcomeStatus, ReviewStatus
from handrail_review.reviews.storage import reviews
from handrail_review.runs.events import RunKey
from handrail_review.runs.pauses import Reviewed, StepKey, StoredStep
from handrail_review.runs.runs import OPEN, RunChange, StepChange
from handrail_review.runs.storage import tables
from handrail_review.runs.storage.tables import IS_OPEN, TIE_BREAKER, TIES
from handrail_service.storage.database import Queries, Row

SETTINGS = {
    # Whatever a crash undoes is read from the stream again, as the bookmark is undone with it.
    "synchronous_commit": "off",
    # A plan that was made while the tables were small may take any index, and read all of it.
    "plan_cache_mode": "force_custom_plan",
    "enable_seqscan": "off",
    "jit": "off",
    # A frozen replica's lock must not outlast its lease.
    "idle_in_transaction_session_timeout": "5s",
}

_SAME_RUN = "(graph_exec_id, user_id, agent) = ({0}.graph_exec_id, {0}.user_id, {0}.agent)"

# The `SELECT` does not see what the `INSERT` beside it writes.
_RENEW_IDENTITIES = f"""
    WITH renewed AS (
        INSERT INTO {tables.identities}
        SELECT * FROM unnest(:identities::bytea[], :positions::bigint[])
        ON CONFLICT (identity) DO UPDATE SET position = excluded.position
    )
    SELECT identity, position FROM {tables.identities} WHERE identity = ANY(:identities)
"""
_REVIEWS = f"""
    SELECT node_exec_id, user_id, graph_exec_id, coalesce(agent, '') AS agent, graph_id,
        status, outcome, CASE WHEN {reviews.SHOWS_RUN} THEN audience END AS readers
    FROM {reviews.table} WHERE node_exec_id = ANY(:ids)
"""
_STORED_STEPS = f"""
    SELECT node_exec_id, user_id, graph_exec_id, agent, status, is_paused
    FROM {tables.steps} WHERE node_exec_id = ANY(:ids)
"""
_LAST_STEP = f"""
    SELECT max(position) FROM {tables.steps}
    WHERE (user_id, graph_exec_id) = (new.user_id, new.graph_exec_id)
"""
# A step that names no time goes after all that its run has so far. Ties keep the stream's order.
_SAVE_STEPS = f"""
    WITH timed AS MATERIALIZED (
        SELECT *, coalesce(began, greatest(
            max(began) OVER (PARTITION BY user_id, graph_exec_id ORDER BY arrival),
            ({_LAST_STEP}) / {TIES}, 0
        )) * {TIES} AS moment
        FROM unnest(
            :users::text[], :runs::text[], :agents::text[], :ids::text[], :began::bigint[],
            :statuses::text[], :paused::boolean[], :unknown::boolean[], :bodies::bytea[]
        ) WITH ORDINALITY AS new (
            user_id, graph_exec_id, agent, id, began, status, is_paused, is_unknown, body, arrival
        )
    )
    INSERT INTO {tables.steps} AS step (
        user_id, graph_exec_id, agent, node_exec_id, status, is_paused, is_unknown, body,
        updated_at, position
    )
    SELECT user_id, graph_exec_id, agent, id, status, is_paused, is_unknown, body, now(),
        coalesce(({_LAST_STEP} AND position >= moment AND position < moment + {TIES}), moment)
            + row_number() OVER (PARTITION BY user_id, graph_exec_id, moment ORDER BY arrival)
    FROM timed AS new
    ON CONFLICT (node_exec_id, graph_exec_id, user_id, agent) DO UPDATE SET
        status = excluded.status, is_paused = excluded.is_paused, is_unknown = excluded.is_unknown,
        body = coalesce(excluded.body, step.body), updated_at = now(),
        position = least(excluded.position, step.position)
"""
_SAVE_RUNS = f"""
    WITH change AS (
        SELECT * FROM unnest(
            :users::text[], :runs::text[], :agents::text[], :graphs::text[], :statuses::text[],
            :bodies::bytea[], :starts::timestamptz[], :eras::int[], :unbroken::boolean[],
            :whole::boolean[]
        ) AS given (
            user_id, graph_exec_id, agent, graph_id, status, body, started_at, era, is_unbroken,
            is_whole
        )
    )
    INSERT INTO {tables.runs} AS run (
        user_id, graph_exec_id, agent, graph_id, body, started_at, recorded_at, updated_at, era,
        seen_since, position, status, is_whole
    )
    SELECT change.user_id, change.graph_exec_id, change.agent,
        CASE WHEN change.body IS NULL THEN coalesce(stored.graph_id, change.graph_id)
            ELSE change.graph_id END,
        change.body, change.started_at, now(), now(), change.era, :seen_since,
        floor(extract(epoch FROM change.started_at) * 1000)::bigint * {TIES}
            + nextval('{TIE_BREAKER}') % {TIES},
        CASE WHEN change.body IS NOT NULL THEN change.status
            WHEN stored.has_event THEN stored.status
            ELSE coalesce((
                SELECT status FROM {tables.steps} WHERE {_SAME_RUN.format("change")} AND {IS_OPEN}
                ORDER BY array_position(:open::text[], status) LIMIT 1
            ), change.status) END,
        coalesce(
            stored.is_whole AND change.is_unbroken AND stored.era >= change.era, change.is_whole
        )
    FROM change LEFT JOIN LATERAL (
        SELECT graph_id, status, body IS NOT NULL AS has_event, era, is_whole FROM {tables.runs}
        WHERE {_SAME_RUN.format("change")} LIMIT 1
    ) AS stored ON true
    ON CONFLICT (graph_exec_id, user_id, agent) DO UPDATE SET
        graph_id = excluded.graph_id, status = excluded.status, is_whole = excluded.is_whole,
        body = coalesce(excluded.body, run.body), era = greatest(excluded.era, run.era),
        updated_at = now()
"""
_SAVE_READERS = f"""
    INSERT INTO {tables.readers} (principal, position)
    SELECT :principal, position FROM {tables.runs}
    WHERE graph_exec_id = :graph_exec_id AND user_id = :user_id
    ON CONFLICT DO NOTHING
"""


async def renew_identities(queries: Queries, latest: Mapping[bytes, int]) -> dict[bytes, int]:
    """Store where these identities stand now, and return where they stood before."""
    rows = await queries.fetch(
        _RENEW_IDENTITIES, identities=list(latest), positions=list(latest.values())
    )
    return {row["identity"]: row["position"] for row in rows}


async def reviews_of(queries: Queries, ids: Collection[str]) -> dict[StepKey, Reviewed]:
    return {
        _step_in(row): Reviewed(
            row["graph_id"],
            ReviewStatus(row["status"]),
            row["outcome"] and OutcomeStatus(row["outcome"]["status"]),
            row["readers"] or [],
        )
        for row in (await queries.fetch(_REVIEWS, ids=list(ids)) if ids else ())
    }


async def stored_steps(queries: Queries, ids: Collection[str]) -> dict[StepKey, StoredStep]:
    rows = await queries.fetch(_STORED_STEPS, ids=list(ids)) if ids else ()
    return {_step_in(row): StoredStep(row["status"], row["is_paused"]) for row in rows}


async def save_steps(queries: Queries, changes: Collection[StepChange]) -> None:
    steps = [change.latest for change in changes]
    await queries.fetch(
        _SAVE_STEPS,
        **_keys([step.run for step in steps]),
        ids=[step.node_exec_id for step in steps],
        began=[each.began_at and int(each.began_at.timestamp() * 1000) for each in changes],
        statuses=[step.status for step in steps],
        paused=[step.is_paused for step in steps],
        unknown=[step.is_unknown for step in steps],
        bodies=[step.body for step in steps],
    )


async def save_runs(
    queries: Queries, changes: Mapping[RunKey, RunChange], seen_since: datetime | None
) -> None:
    """After their steps, from which a session of tool calls takes its status."""
    runs = changes.values()
    await queries.fetch(
        _SAVE_RUNS,
        **_keys(changes),
        graphs=[run.graph_id for run in runs],
        statuses=[run.status for run in runs],
        bodies=[run.body for run in runs],
        starts=[run.started_at for run in runs],
        eras=[run.era for run in runs],
        unbroken=[run.is_unbroken for run in runs],
        whole=[run.is_whole for run in runs],
        seen_since=seen_since,
        open=OPEN,
    )


async def save_readers(queries: Queries, reviewed: Mapping[StepKey, Reviewed]) -> None:
    rows = [
        {"principal": principal, **run._asdict()}
        for (run, _), review in reviewed.items()
        for principal in review.readers
    ]
    if rows:
        await queries.fetch_each(_SAVE_READERS, rows)


def _keys(runs: Collection[RunKey]) -> dict[str, tuple[str, ...]]:
    return dict(zip(("users", "runs", "agents"), zip(*runs, strict=True), strict=True))


def _step_in(row: Row) -> StepKey:
    return RunKey(row["user_id"], row["graph_exec_id"], row["agent"]), row["node_exec_id"]
