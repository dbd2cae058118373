from functools import partial
from typing import Any

import click

from handrail.models import ExecutionStatus, RunDetail, RunPage, RunSummary
from handrail.models.base import check_id
from handrail.rest import path_segment
from handrail_cli.client import Client
from handrail_cli.terminal import options
from handrail_cli.terminal.callers import acting_as
from handrail_cli.terminal.output import print_facts, print_json, print_list, print_table
from handrail_cli.terminal.words import excerpt, local_time
from handrail_service.web.moments import read_moment

_STEPS_A_PAGE = 1000


async def _snapshot(client: Client, run_id: str, **query: Any) -> dict[str, Any]:
    """The first page's snapshot, with the steps of all."""
    read = partial(client.ask, "GET", f"/api/runs/{path_segment(run_id)}", limit=_STEPS_A_PAGE)
    whole: dict[str, Any] = await read(**query)
    while cursor := whole["next_cursor"]:
        page = await read(**query | {"cursor": cursor, "user_id": whole["run"]["user_id"]})
        whole["steps"] += page["steps"]
        whole["next_cursor"] = page["next_cursor"]
        whole["complete"] &= page["complete"]
    return whole


def _since(text: str) -> str:
    return read_moment(text, zone=None).isoformat()


def _until(text: str) -> str:
    return read_moment(text, is_end=True, zone=None).isoformat()


def _status(run: RunSummary) -> str:
    if not run.outcome_unknown:
        return run.status
    has_ended = run.status in ("COMPLETED", "FAILED", "TERMINATED")
    return "Outcome unknown" if has_ended else f"{run.status}, outcome unknown"


def _row(run: RunSummary) -> dict[str, object]:
    return {
        "id": run.graph_exec_id,
        "agent": run.agent,
        "owner": run.user_id,
        "status": _status(run),
        "started": local_time(run.started_at),
    }


def _step_status(step: dict[str, Any]) -> str:
    return "Outcome unknown" if step.get("operation_status") == "unknown" else step["status"]


_owner_option = click.option("--owner", type=check_id, metavar="USER", help="Only this user's.")


@click.group("runs")
def command() -> None:
    """See what agents have done."""


@command.command("list")
@click.option("--search", "q", metavar="TEXT", help="Only those with this in their id.")
@options.agent
@_owner_option
@click.option(
    "--status",
    type=options.one_of(ExecutionStatus),
    metavar="STATUS",
    help="Only those with this status, such as RUNNING or FAILED.",
)
@click.option("--since", type=_since, metavar="WHEN", help="Such as 2026-03-01, today or 24h.")
@click.option("--until", type=_until, metavar="WHEN", help="A date includes its day.")
@options.limit
@acting_as("reviewer", key="last")
@options.as_json
async def list_runs(token: str, owner: str | None, limit: int, as_json: bool, **only: Any) -> None:
    """List runs, newest first. Times with no zone are this machine's."""
    async with Client(token=token) as client:
        found = await client.listed(RunPage, "/api/runs", limit, user_id=owner, **only)
    print_list(found, _row, "No runs found.", limit, as_json)


@command.command()
@click.argument("run_id", metavar="ID", type=check_id)
@options.agent
@_owner_option
@acting_as("reviewer", key="last")
@options.as_json
async def show(
    token: str, run_id: str, agent: str | None, owner: str | None, as_json: bool
) -> None:
    """Show one run and its steps. With --json, their inputs and outputs are whole."""
    async with Client(token=token) as client:
        snapshot = await _snapshot(client, run_id, user_id=owner, agent=agent)
    if as_json:
        print_json(snapshot)
        return
    run = RunDetail.model_validate(snapshot["run"])
    facts = {
        "Run": run.graph_exec_id,
        "Agent": run.agent,
        "Owner": run.user_id,
        "Status": _status(run),
        "Started": local_time(run.started_at),
        "Inputs": run.inputs and excerpt(run.inputs),
        "Outputs": run.outputs and excerpt(run.outputs),
        "History": not snapshot["complete"] and "Part of this run may be missing",
    }
    print_facts(facts)
    click.echo()
    rows = [
        (
            step["node_id"],
            _step_status(step),
            excerpt(step["input_data"]),
            excerpt(step["output_data"]),
        )
        for step in snapshot["steps"]
    ]
    print_table(["step", "status", "inputs", "outputs"], rows, "It has no steps.")
