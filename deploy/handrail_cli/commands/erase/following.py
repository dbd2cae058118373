"""Following an erasure, and saying how it stands."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from typing import TypeVar

import click

from handrail.models import Erasure, ErasureRequest
from handrail.models.erasures import Mention
from handrail.rest import path_segment
from handrail_cli.client import Client
from handrail_cli.terminal.output import say
from handrail_cli.terminal.words import local_time

POLL_SECONDS = 0.5
# A service that restarts meanwhile goes on with the work, so following it does too.
PATIENCE_SECONDS = 120.0

Work = TypeVar("Work", Erasure, Mention)


async def read(client: Client, erasure_id: str) -> Erasure:
    path = f"/api/erasures/{path_segment(erasure_id)}"
    return Erasure.model_validate(await client.ask("GET", path))


async def follow(token: str, erasure: Erasure) -> Erasure:
    click.echo(f"It goes on if you leave. To return: handrail erase --show {erasure.id}", err=True)
    async with Client(token=token, retry_for=PATIENCE_SECONDS) as client:
        return await until_done(erasure, partial(read, client, erasure.id), _progress)


async def until_done(
    work: Work, read_again: Callable[[], Awaitable[Work]], progress: Callable[[Work], str]
) -> Work:
    """Say how it stands, whenever that changes."""
    said = None
    while work.status == "running":
        if said != (said := progress(work)):
            say(said, err=True)
        await asyncio.sleep(POLL_SECONDS)
        work = await read_again()
    return work


def describe(erasure: Erasure) -> None:
    what = whom(erasure)
    if erasure.status == "running":
        lines = [f"Erasure {erasure.id} of {what} is running.", _progress(erasure)]
    elif any(count for _, count in erasure.erased):
        lines = [f"Erased {what}: {_counts(erasure)}."]
    elif erasure.mention_id:
        lines = [f"Erased nothing of {what}."]
    else:
        lines = [f"Found nothing to erase of {what}. Ids match exactly, letter case included."]
    lines += [f"Spared the run {run.graph_exec_id!r} of {run.user_id!r}." for run in erasure.spared]
    lines += ["What remains:"] if erasure.remaining else []
    for left in erasure.remaining:
        until = f" The last goes at {local_time(left.until)}." if left.until else ""
        lines.append(f"- {left.detail}{until}")
    for line in lines:
        say(line)


def row(erasure: Erasure) -> dict[str, object]:
    return {
        "id": erasure.id,
        "of": whom(erasure),
        "status": erasure.status,
        "by": erasure.created_by,
        "at": local_time(erasure.created_at),
        "reason": erasure.reason,
    }


def _progress(erasure: Erasure) -> str:
    waiting = f" Waiting for {erasure.waiting_for}." if erasure.waiting_for else ""
    return f"Erased so far: {_counts(erasure)}.{waiting}"


def _counts(erasure: Erasure) -> str:
    return ", ".join(f"{name} {count:,}" for name, count in erasure.erased)


def whom(erasure: Erasure | ErasureRequest) -> str:
    if erasure.mention_id:
        return f"the runs that search {erasure.mention_id} found"
    if erasure.graph_exec_id:
        return f"run {erasure.graph_exec_id!r} of user {erasure.user_id!r}"
    if erasure.user_id:
        return f"user {erasure.user_id!r}"
    return f"review or call {erasure.node_exec_id!r}"
