from collections.abc import Callable
from typing import Any

import click

from handrail.errors import InvalidData
from handrail.models import Key, KeyPage, KeyRequest, NewKey
from handrail.models.agents import KEY_PREFIX
from handrail.rest import path_segment
from handrail_cli.client import Client, checked
from handrail_cli.terminal import options
from handrail_cli.terminal.callers import acting_as
from handrail_cli.terminal.output import print_json, print_list, print_result, say
from handrail_cli.terminal.words import local_time, state_of
from handrail_cli.tokens import lifetime

_SCOPES = ("nodes", "users", "groups", "queues", "connections")


def _scope(flag: str, name: str, metavar: str, text: str) -> Callable[..., Any]:
    return click.option(flag, name, multiple=True, metavar=metavar, help=f"{text} Repeatable.")


@click.group("keys")
def command() -> None:
    """Make, list and revoke agents' keys."""


@command.command()
@click.argument("agent")
@_scope("--node", "nodes", "GLOB", "The steps and tools that it may use; all by default.")
@_scope("--for-user", "users", "GLOB", "The users that it may act for; all by default.")
@_scope("--for-group", "claimed", "GROUP", "A group that it may claim for a user.")
@_scope("--queue", "queues", "NAME", "A resume queue that it may name.")
@_scope("--connection", "connections", "NAME", "A connection of its users' that it may use.")
@click.option("--expires-in", type=lifetime, metavar="DURATION", help="Such as 12h or 90d.")
@click.option("--personal", is_flag=True, help="A key that acts for you alone. Needs no admin.")
@acting_as("admin by default")
@options.as_json
async def create(
    token: str,
    nodes: tuple[str, ...],
    users: tuple[str, ...],
    claimed: tuple[str, ...],
    as_json: bool,
    **others: Any,
) -> None:
    """Make a key for AGENT. Standard output gets the key alone, and it is never shown again."""
    body = checked(KeyRequest, nodes=nodes or None, users=users or None, groups=claimed, **others)
    # Asking twice could make a second key that nobody has seen.
    async with Client(token=token, retry_for=0) as client:
        key = NewKey.model_validate(await client.ask("POST", "/api/keys", body))
    if as_json:
        print_json(key)
        return
    until = f", until {local_time(key.expires_at)}" if key.expires_at else ""
    say(f"Made key {key.id} for {key.agent}{until}: {_scope_of(key)}", err=True)
    click.echo("Give it to the agent as HANDRAIL_KEY. It is shown this once.", err=True)
    click.echo(key.key)


@command.command("list")
@options.agent
@options.limit
@acting_as("admin by default")
@options.as_json
async def list_keys(token: str, agent: str | None, limit: int, as_json: bool) -> None:
    """List keys, newest first: all for an admin, and your personal ones otherwise."""
    async with Client(token=token) as client:
        keys = await client.listed(KeyPage, "/api/keys", limit, agent=agent)
    print_list(keys, _row, "No keys found.", limit, as_json)


@command.command()
@click.argument("key_id", metavar="ID")
@acting_as("admin by default")
@options.as_json
async def revoke(token: str, key_id: str, as_json: bool) -> None:
    """Revoke a key. Both services refuse it within two seconds."""
    if key_id.strip().startswith(KEY_PREFIX):  # In a path, it would reach a proxy's log.
        raise InvalidData(
            "That is a key, not its id. `handrail doctor` prints the id of HANDRAIL_KEY."
        )
    async with Client(token=token) as client:
        path = f"/api/keys/{path_segment(key_id.strip())}"
        key = Key.model_validate(await client.ask("DELETE", path))
    print_result(key, f"Revoked key {key.id} of {key.agent}", as_json)


def _row(key: Key) -> dict[str, object]:
    return {
        "id": key.id,
        "agent": key.agent,
        "state": state_of(key),
        "expires": local_time(key.expires_at),
        "last used": local_time(key.last_used_at),
        "scope": _scope_of(key),
    }


def _scope_of(key: Key) -> str:
    return "; ".join(
        f"{name} {', '.join(held)}" for name in _SCOPES if (held := getattr(key, name))
    )
