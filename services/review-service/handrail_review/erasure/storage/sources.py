"""Where this service keeps what users and agents wrote, for a search to read."""

from collections.abc import Sequence
from typing import Any

from handrail import jsontext
from handrail.models.erasures import RunName
from handrail_review.audit.storage import records
from handrail_review.reviews.storage import grants, reviews
from handrail_review.runs.storage.tables import runs, steps
from handrail_service.internal.call_erasures import Sighting
from handrail_service.mentions.scan import Place, Source
from handrail_service.storage.database import Queries, Row

# Handrail's own fields of an event or an audit record, so that "Grant" does not find `grant_id`.
_NOT_CONTENT = {
    *("user_id", "graph_id", "graph_exec_id", "node_id", "node_exec_id", "block_id", "id"),
    *("event_id", "event_type", "agent", "status", "resolution", "grant_id", "tool_call_id"),
}


def _fields(envelope: dict[str, Any]) -> list[Any]:
    return [value for name, value in envelope.items() if name not in _NOT_CONTENT]


def _notes(stored: list[dict[str, Any]] | dict[str, Any]) -> list[Any]:
    """Of votes, edits or an outcome."""
    entries = stored if isinstance(stored, list) else [stored]
    return [[entry.get("message"), entry.get("fields")] for entry in entries]


def _json(place: str, *columns: str, **options: Any) -> list[Place]:
    return [Place(place, f'"{column}"::text', **options) for column in columns]


_RUN = ["user_id", "graph_exec_id", "agent"]
_EVENT = "convert_from(body, 'UTF8')"

SOURCES = {
    "reviews": Source(
        reviews.table,
        key=["position"],
        about=["node_exec_id", *_RUN],
        places=[
            *_json("payload", "original_payload"),
            *_json("edit", "edited_payload"),
            *_json("context", "context", "instructions", "edit_schema", "connection"),
            *_json("facts", "facts"),
            *_json("note", "review_message"),
            *_json("note", "votes", "edits", "outcome", "late_report", content=_notes),
        ],
    ),
    "grants": Source(grants.table, ["id"], ["node_exec_id", "agent"], _json("grant", "when")),
    # A record with no separate `content` has its details in `body`, which cannot be erased.
    "audit": Source(
        records,
        key=["id"],
        about=["node_exec_id", "agent"],
        places=[Place("audit", "coalesce(content, body)", lambda each: _fields(each["details"]))],
    ),
    "runs": Source(
        runs, ["graph_exec_id", "user_id", "agent"], [], [Place("run", _EVENT, _fields)]
    ),
    "steps": Source(
        steps,
        ["node_exec_id", "graph_exec_id", "user_id", "agent"],
        [],
        [Place("step", _EVENT, _fields)],
    ),
}
FROM_THE_RECORDER = ("runs", "steps")


async def sightings(queries: Queries, hits: Sequence[tuple[Row, list[str]]]) -> list[Sighting]:
    """Those of the hits that belong to a run."""
    ids = [row["node_exec_id"] for row, _ in hits if "graph_exec_id" not in row]
    naming = f"""
        SELECT node_exec_id, user_id, graph_exec_id FROM {reviews.table}
        WHERE node_exec_id = ANY(:ids)
    """
    rows = await queries.fetch(naming, ids=ids) if ids else []
    of_reviews = {row["node_exec_id"]: RunName(**row) for row in rows}
    return [
        Sighting(run=run, agent=row["agent"], node_exec_id=row.get("node_exec_id"), places=places)
        for row, places in hits
        if (run := _run_named_in(row) or of_reviews.get(row["node_exec_id"]))
    ]


def _run_named_in(row: Row) -> RunName | None:
    if "graph_exec_id" in row:
        return RunName(**row)
    # The audit record of a call that had no review names its run itself.
    stored = jsontext.loads_trusted(row["texts"][0])
    details = stored["details"] if row["node_exec_id"] and isinstance(stored, dict) else {}
    return RunName(**details) if "tool_call_id" in details else None
