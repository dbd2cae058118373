"""One review in full, as a person reads it before deciding."""

import json
from typing import Any

import click

from handrail.models import Review, ReviewStatus
from handrail.models.budgets import BudgetPage
from handrail.models.reviews import ConnectedAccount, Mark, Vote
from handrail.rest import path_segment
from handrail.review.client import find_review
from handrail_cli.client import Client
from handrail_cli.terminal.budgets import print_budgets
from handrail_cli.terminal.output import print_facts, print_json, warn
from handrail_cli.terminal.words import local_time
from handrail_review.reviews.wording import stage_of


async def describe_in_full(client: Client, review: Review) -> None:
    """With its budgets as they stand, and the try that was sent back before it."""
    budgets = earlier = None
    if review.totals:
        path = f"/api/review/budgets/{path_segment(review.node_exec_id)}"
        budgets = await client.page(BudgetPage, path)
    if review.revises:  # It is not found if it had other reviewers.
        earlier = await find_review(client, review.revises)
    describe(review, budgets, earlier)


def describe(
    review: Review, budgets: BudgetPage | None = None, earlier: Review | None = None
) -> None:
    is_question = review.kind == "question"
    facts = {
        "Review": review.node_exec_id,
        "Status": status_of(review),
        "Node": review.node_id if review.erased else f"{review.node_id} ({review.instructions})",
        "Agent": review.agent,
        "Owner": review.user_id,
        "Run": f"{review.graph_exec_id} of {review.graph_id}",
        "Policy": review.policy,
        "Stage": stage_of(review),
        "Votes": ", ".join(map(_vote, review.votes)),
        "Deputy": review.stands_in_for and f"you would vote for {review.stands_in_for}",
        "Account": review.connection and _account(review.connection, review.user_id),
        "Marks": "; ".join(map(_mark, review.marks or ())),
        "Revises": review.revises,
        "Asked for": earlier and earlier.review_message,
        "Tool changed": review.tool_changed_at
        and review.resolution is None
        and f"{local_time(review.tool_changed_at)}, so it cannot be approved",
        "Message": review.review_message,
        "Outcome": _outcome(review),
        "Late report": review.late_report and f"{review.late_report.status}, after it was settled",
        "Repeats": review.repeat_of and f"{review.repeat_of}, an equal call that has just run",
        "Restored": review.may_have_run and "from a backup, so it may have run already",
        "Requested": local_time(review.created_at),
        "Expires": review.resolution is None
        and review.expires_at
        and local_time(review.expires_at),
        "Editable": not is_question and ("yes" if review.editable else "no"),
        "Digest": review.digest,
    }
    print_facts(facts)
    if review.erased:
        click.echo("Its content has been erased.")
        return
    print_section("Facts, as looked up and not as claimed", review.facts)
    print_section("Totals, with this request", review.totals or None)
    if budgets and budgets.items:
        click.echo("Totals now:")
        print_budgets(budgets.items, len(budgets.items))
        for total in budgets.makes_unknown:
            warn(
                f"Its amount is not a number. If it is approved, {total} is unknown for a whole "
                "window or the rest of the period, and later requests may be held up or denied."
            )
    print_section("Context, in the requester's words", review.context)
    if is_question:
        _describe_question(review)
        return
    if earlier and not earlier.erased:
        print_section("Payload that was sent back", earlier.payload)
    if json.dumps(review.original_payload) != json.dumps(review.payload):
        print_section("Payload as requested", review.original_payload)
    click.echo("Payload:")
    print_json(review.payload)


def _describe_question(review: Review) -> None:
    print_section("Question", review.original_payload)
    if review.edit_schema != {"type": "string"}:
        print_section("The answer must fit", review.edit_schema)
    if any(vote.approved for vote in review.votes):
        is_final = review.status is ReviewStatus.APPROVED
        print_section("Answer" if is_final else "Proposed answer", review.payload)


def print_section(title: str, value: Any) -> None:
    if value is not None:
        click.echo(f"{title}:")
        print_json(value)


def _vote(vote: Vote) -> str:
    said = f"{vote.user_id or 'a reviewer'} {'approved' if vote.approved else 'rejected'}"
    giver = f" for {vote.on_behalf_of}" if vote.on_behalf_of else ""
    return said + giver + (" in Slack" if vote.via == "slack" else "")


def _account(connection: ConnectedAccount, owner: str) -> str:
    return f"{owner}'s {connection.name}" + (
        f", {connection.account}" if connection.account else ""
    )


def _mark(mark: Mark) -> str:
    if mark.node_id is None:
        return f"{mark.name}, as marks could not be read"
    call = f" ({mark.node_exec_id})" if mark.node_exec_id else ""
    return f"{mark.name}, set by {mark.node_id}{call}"


def _outcome(review: Review) -> str | None:
    reported = review.outcome.status if review.outcome else None
    if review.outcome_unknown and reported != "unknown":
        return "unknown, as its agent began and has not reported"
    return reported


def status_of(review: Review) -> str:
    if review.revise:
        return f"{review.status} (sent back)"
    if review.cancelled_by:
        return f"{review.status} (cancelled by {review.cancelled_by})"
    if review.resolution:
        return f"{review.status} ({review.resolution})"
    return f"{review.status} ({len(review.votes)}/{review.quorum})"
