"""`handrail reviews approve`, `answer` and `reject`."""

import sys
from typing import Any

import click

from handrail.models import ActionItem, Resolution, Review, ReviewStatus
from handrail.models.base import check_id
from handrail.review import ReviewClient
from handrail_cli.client import Client
from handrail_cli.commands.reviews.answers import read_answer
from handrail_cli.commands.reviews.describing import (
    describe,
    describe_in_full,
    print_section,
    status_of,
)
from handrail_cli.terminal import options
from handrail_cli.terminal.callers import acting_as
from handrail_cli.terminal.json_argument import JSON
from handrail_cli.terminal.output import print_json, say
from handrail_review.reviews.wording import headline

_id_argument = click.argument("review_id", metavar="ID", type=check_id)
_message_option = click.option("--message", "-m", help="Your reason; the agent receives it.")


@click.command()
@_id_argument
@click.option("--data", type=JSON, help="A whole new payload: JSON, @FILE or -.")
@_message_option
@click.option("--digest", help="The digest that `show` printed; a changed review is refused.")
@click.option("--future", is_flag=True, help="Also approve this node's later requests in the run.")
@options.yes
@acting_as("reviewer")
@options.as_json
async def approve(
    token: str,
    review_id: str,
    data: Any,
    message: str | None,
    digest: str | None,
    future: bool,
    yes: bool,
    as_json: bool,
) -> None:
    """Approve a review. Without --digest, it shows what you vote for, and asks at a terminal."""
    async with Client(token=token) as client:
        if digest is None:
            review = await client.get(review_id)
            digest = review.digest
            if review.kind == "question" and data is None:
                raise click.UsageError("This is a question: use `handrail reviews answer`.")
            if not as_json:
                await describe_in_full(client, review)
                print_section("Your edit", data)
                if review.status is ReviewStatus.WAITING and sys.stdin.isatty() and not yes:
                    click.confirm("Approve?", abort=True)
        item = ActionItem(
            node_exec_id=review_id,
            approved=True,
            message=message,
            reviewed_data=data,
            digest=digest,
            auto_approve_future=future,
        )
        _report((await client.decide(item)).reviews[0], as_json)


@click.command("answer")
@_id_argument
@click.argument("answer", required=False)
@_message_option
@acting_as("reviewer")
@options.as_json
async def answer_question(
    token: str, review_id: str, answer: str | None, message: str | None, as_json: bool
) -> None:
    """Answer a question: in plain text, or in JSON if its schema takes something else.

    Without ANSWER, it asks at a terminal, or reads standard input.
    """
    async with ReviewClient(token=token) as client:
        review = await client.get(review_id)
        if review.kind != "question":
            raise click.UsageError("This is not a question: use `handrail reviews approve`.")
        if not as_json:
            describe(review)
        item = ActionItem(
            node_exec_id=review_id,
            approved=True,
            message=message,
            reviewed_data=read_answer(review, answer),
            digest=review.digest,
        )
        _report((await client.decide(item)).reviews[0], as_json)


@click.command()
@_id_argument
@_message_option
@click.option("--revise", is_flag=True, help="Send it back: the agent is told to try again.")
@acting_as("reviewer")
@options.as_json
async def reject(
    token: str, review_id: str, message: str | None, revise: bool, as_json: bool
) -> None:
    """Reject a review, or send it back for a change."""
    if revise and not (message or "").strip():
        raise click.UsageError("--revise needs a --message that says what to change")
    item = ActionItem(node_exec_id=review_id, approved=False, message=message, revise=revise)
    async with ReviewClient(token=token) as client:
        _report((await client.decide(item)).reviews[0], as_json)


def _report(review: Review, as_json: bool) -> None:
    if as_json:
        print_json(review)
    elif review.status is ReviewStatus.WAITING:
        approvals = f"{len(review.votes)} of {review.quorum} approvals"
        say(f"{review.node_exec_id} still waits: it has {approvals} under {review.policy}")
    elif review.resolution is not Resolution.REVIEWER:
        say(f"{review.node_exec_id} was already {status_of(review)}; your vote was not recorded")
    else:
        say(f"{headline('decided', review)} {review.node_exec_id}")
