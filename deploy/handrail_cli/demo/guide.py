"""Telling the person at the terminal what waits, and how to answer it."""

import json
import shlex
import shutil
import sys
from pathlib import Path

import click

from handrail import environment
from handrail.models import Review
from handrail_cli.tokens import inbox_link
from handrail_service.printable import printable

# As many as the strictest policy in handrail.toml asks, in the order of its stages.
_APPROVERS = [("finance-1", "finance"), ("finance-2", "finance"), ("director-1", "directors")]


def say(text: str) -> None:
    click.echo(f"\n{click.style('Sample agent:', bold=True)} {printable(text)}")


def explain(review: Review) -> None:
    payload = json.dumps(review.payload, ensure_ascii=False)
    approve = f"{_handrail()} reviews approve {review.node_exec_id}"
    if review.quorum == 1:
        say(f"I am waiting for your review of {payload}")
        _sign_in(review.user_id, [], "Edit, approve or reject it in the inbox")
        edit = shlex.quote(json.dumps(review.payload | {"amount": 40}))
        click.echo(f"  Or from another terminal in this folder:\n    {approve}")
        click.echo(f"  Or with an edit:\n    {approve} --data {edit}")
    else:
        who = "two people in finance" + (", and then a director," if len(review.stages) > 1 else "")
        say(f"The tool runner holds my refund until {who} approve {payload}")
        for user, group in _APPROVERS[: review.quorum]:
            _sign_in(user, [group], f"As {user}, in the inbox")
            click.echo(f"  or:\n    {approve} --user {user} --group {group}")


def _sign_in(user: str, groups: list[str], label: str) -> None:
    click.echo(f"  {label}:\n    {inbox_link(environment.read(), user, groups=groups)}")


def _handrail() -> str:
    """The command as the user can type it: `make dev` does not put it on their PATH."""
    ours = Path(sys.executable).with_name("handrail")
    if not ours.exists() or shutil.which("handrail") == str(ours):
        return "handrail"
    here = Path.cwd()
    return shlex.quote(f"./{ours.relative_to(here)}" if ours.is_relative_to(here) else str(ours))
