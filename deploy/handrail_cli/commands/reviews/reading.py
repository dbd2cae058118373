"""`handrail reviews list` and `show`."""

import itertools
from functools import partial

import click

from handrail.models import Review, ReviewStatus
from handrail.models.agents import KEY_PREFIX
from handrail.models.base import check_id
from handrail.review import ReviewClient
from handrail_cli.client import PAGE_SIZE, Client, collect
from handrail_cli.commands.reviews.describing import describe_in_full, status_of
from handrail_cli.commands.reviews.filters import filter_options
from handrail_cli.terminal import options
from handrail_cli.terminal.callers import acting_as
from handrail_cli.terminal.output import print_json, print_list
from handrail_cli.terminal.words import excerpt, local_time


@click.command("list")
@click.option("--all", "history", is_flag=True, help="Decided reviews too.")
@filter_options
@options.limit
@acting_as("reviewer", key="last")
@options.as_json
async def list_reviews(
    token: str, history: bool, filters: dict[str, str], limit: int, as_json: bool, **_: str
) -> None:
    """List what waits for you, newest first. Any filter but --agent implies --all."""
    history = history or any(value for name, value in filters.items() if name != "agent")
    query = filters if history else filters | {"status": ReviewStatus.WAITING.value}
    async with ReviewClient(token=token) as client:
        if history or token.startswith(KEY_PREFIX):
            found = await collect(partial(client.history, **query), limit)
        else:
            found = await _waiting_for_me(client, filters.get("agent"), limit)
    empty = "No reviews found." if history else "Nothing waits for you."
    print_list(found, _row, empty, limit, as_json)


async def _waiting_for_me(client: ReviewClient, agent: str | None, limit: int) -> list[Review]:
    """This route has numbered pages, and no filter."""
    found: list[Review] = []
    for number in itertools.count(1):
        page = await client.pending(page=number, page_size=PAGE_SIZE)
        found += [review for review in page if agent in (None, review.agent)]
        if len(page) < PAGE_SIZE or len(found) > limit:
            break
    return found


def _row(review: Review) -> dict[str, object]:
    question = f"Question: {excerpt(review.original_payload)}"
    content = question if review.kind == "question" else excerpt(review.payload)
    return {
        "id": review.node_exec_id,
        "node": review.node_id,
        "owner": review.user_id,
        "status": status_of(review),
        "agent": review.agent,
        "requested": local_time(review.created_at),
        "payload": "(erased)" if review.erased else content,
    }


@click.command()
@click.argument("review_id", metavar="ID", type=check_id)
@acting_as("reviewer", key="last")
@options.as_json
async def show(token: str, review_id: str, as_json: bool) -> None:
    """Show one review in full."""
    async with Client(token=token) as client:
        review = await client.get(review_id)
        if as_json:
            print_json(review)
        else:
            await describe_in_full(client, review)
