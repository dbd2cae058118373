"""`handrail reviews unknown` and `handrail reviews settle`."""

from typing import Literal

import click

from handrail.models import Review, ReviewPage, Settlement
from handrail.models.base import check_id
from handrail.rest import path_segment
from handrail_cli.client import Client
from handrail_cli.terminal import options
from handrail_cli.terminal.callers import acting_as
from handrail_cli.terminal.output import print_list, print_result
from handrail_cli.terminal.words import excerpt, local_time


@click.command()
@options.limit
@acting_as("admin")
@options.as_json
async def unknown(token: str, limit: int, as_json: bool) -> None:
    """List agents' own actions that may or may not have happened, newest first."""
    async with Client(token=token) as client:
        found = await client.listed(ReviewPage, "/api/review/unknown", limit)
    empty = "No action's outcome is unknown. For tool calls, see `handrail tools operations`."
    print_list(found, _row, empty, limit, as_json)


@click.command()
@click.argument("review_id", metavar="ID", type=check_id)
@click.argument("status", type=options.one_of(["succeeded", "failed"]))
@click.option("--message", "-m", help="What you found; the audit log keeps it.")
@acting_as("admin")
@options.as_json
async def settle(
    token: str,
    review_id: str,
    status: Literal["succeeded", "failed"],
    message: str | None,
    as_json: bool,
) -> None:
    """As an admin, record what really became of an action whose outcome is unknown."""
    async with Client(token=token) as client:
        path = f"/api/review/items/{path_segment(review_id)}/settle"
        finding = Settlement(status=status, message=message)
        review = Review.model_validate(await client.ask("POST", path, finding))
    print_result(review, f"Settled {review.node_exec_id} as {status}", as_json)


def _row(review: Review) -> dict[str, object]:
    return {
        "id": review.node_exec_id,
        "node": review.node_id,
        "owner": review.user_id,
        "agent": review.agent,
        "last heard": local_time(
            review.outcome.reported_at if review.outcome else review.updated_at
        ),
        "payload": "(erased)" if review.erased else excerpt(review.payload),
    }
