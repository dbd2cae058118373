"""How many reviews wait in each run. Racing decisions queue on the row, so the last counts zero."""

from sqlalchemy import Column, Integer, Table, Text

from handrail_review.schema import metadata

table = Table(
    "runs",
    metadata,
    Column("user_id", Text, primary_key=True),
    Column("graph_exec_id", Text, primary_key=True),
    Column("waiting", Integer, nullable=False),
)


def of(user_id: str, graph_exec_id: str) -> str:
    """SQL for the column `waiting_in_run`, from SQL for the run's two ids."""
    its = f"(run.user_id, run.graph_exec_id) = ({user_id}, {graph_exec_id})"
    return f"coalesce((SELECT waiting FROM {table} AS run WHERE {its}), 0) AS waiting_in_run"
