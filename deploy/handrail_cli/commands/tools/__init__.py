import uuid
from functools import partial
from pathlib import Path
from typing import Any, Literal

import click

from handrail import jsontext
from handrail.models import Operation, OperationStatus
from handrail.models.base import check_id
from handrail.tools import ToolsClient
from handrail.tools.client import unfinished_operation
from handrail_cli.client import PAGE_SIZE, collect, pages
from handrail_cli.terminal import options
from handrail_cli.terminal.callers import acting_as
from handrail_cli.terminal.config import config_file
from handrail_cli.terminal.json_argument import JSON
from handrail_cli.terminal.output import print_json, print_list, print_table, say, warn

_id_argument = click.argument("operation_id", metavar="ID", type=check_id)


@click.group("tools")
def command() -> None:
    """List and call tools, and look after their calls."""


@command.command("list")
@click.option("--only", multiple=True, metavar="NAME", help="List only this tool. Repeatable.")
@acting_as("user", key="first")
@options.as_json
async def list_tools(token: str, only: tuple[str, ...], as_json: bool) -> None:
    """List the tools; with --json, as OpenAI's definitions. A ? marks what is optional."""
    async with ToolsClient(token=token) as client:
        definitions = await client.list_tools(only=only or None)
    if as_json:
        print_json(definitions)
    else:
        print_table(["name", "parameters", "description"], (_row(**d) for d in definitions))


@command.command("call")
@click.argument("name")
@click.argument("arguments", type=JSON, default="{}")
@click.option(
    "--session",
    type=check_id,
    default="cli",
    show_default=True,
    metavar="ID",
    help="The session of the call.",
)
@click.option(
    "--id",
    "call_id",
    type=check_id,
    metavar="ID",
    help="The call's id. Repeat it to run nothing again.",
)
@click.option("--wait", is_flag=True, help="Wait for a review or a long-running tool.")
@click.option("--for-user", type=check_id, metavar="USER", help="With a key: whom the call is for.")
@acting_as("user", key="first")
@options.as_json
async def call(
    token: str,
    name: str,
    arguments: Any,
    session: str,
    call_id: str | None,
    wait: bool,
    for_user: str | None,
    as_json: bool,
) -> None:
    """Call a tool. ARGUMENTS is a JSON object, @FILE, or -. Exits with 1 if the call fails."""
    if not isinstance(arguments, dict):
        raise click.UsageError("ARGUMENTS must be a JSON object")
    call_id = call_id or uuid.uuid4().hex
    async with ToolsClient(token=token) as client:
        result = await client.call(
            name, arguments, session_id=session, tool_call_id=call_id, user_id=for_user
        )
        if wait and (operation_id := unfinished_operation(result)):
            status = jsontext.loads_trusted(result.output)["status"]
            say(f"Waiting for {operation_id} ({status})", err=True)
            result = (await client.operation(operation_id, wait=None)).result or result
    print_json(result if as_json else jsontext.loads_trusted(result.output))
    if not result.success:
        raise SystemExit(1)


@command.command("operations")
@click.option(
    "--status",
    type=options.one_of(OperationStatus),
    help="Only those with this status.",
)
@options.agent
@options.limit
@acting_as("user", key="first")
@options.as_json
async def operations(token: str, limit: int, as_json: bool, **filters: Any) -> None:
    """List your stored calls, newest first; with --admin, everyone's."""
    async with ToolsClient(token=token) as client:
        found = await collect(partial(client.operations, **filters), limit)
    _print_operations(found, as_json, limit)


@command.command("check")
@options.config
@acting_as("admin")
@options.as_json
async def check(token: str, config: Path | None, as_json: bool) -> None:
    """List the waiting calls that deploying this folder's tools would end. Exits with 1 if any."""
    from handrail_cli.commands.tools.waiting_calls import Deploy

    deploy = Deploy(config_file(config))
    ended: dict[str, tuple[Operation, str, str]] = {}
    unjudged: set[str] = set()
    async with ToolsClient(token=token) as client:
        # In this order, so that a call which is approved meanwhile is not missed.
        for status in (OperationStatus.AWAITING_REVIEW, OperationStatus.QUEUED):
            waiting = partial(client.operations, status=status.value, everyone=True)
            async for page in pages(partial(waiting, limit=PAGE_SIZE)):
                for call in page.items:
                    if not deploy.can_judge(call):
                        unjudged.add(call.tool_name)
                    elif misfit := await deploy.would_end(call):
                        ended[call.operation_id] = call, *misfit
    if unjudged:
        warn(
            f"MCP servers' tools are not compared, and calls wait for {', '.join(sorted(unjudged))}"
        )
    if as_json:
        print_json(
            [
                call.model_dump() | {"error": code, "cause": why}
                for call, code, why in ended.values()
            ]
        )
    else:
        rows = [_operation_row(call) | {"why": why} for call, _, why in ended.values()]
        print_list(rows, dict, "A deploy would end no waiting call.", len(rows), as_json=False)
    if ended:
        raise SystemExit(1)


@command.command("cancel")
@_id_argument
@acting_as("user", key="first")
@options.as_json
async def cancel(token: str, operation_id: str, as_json: bool) -> None:
    """Cancel a call and withdraw its review."""
    async with ToolsClient(token=token) as client:
        _print_operations([await client.cancel(operation_id)], as_json)


@command.command("settle")
@_id_argument
@click.argument("status", type=options.one_of(["succeeded", "failed"]))
@click.option("--message", "-m", help="What you found; the agent receives it.")
@acting_as("admin")
@options.as_json
async def settle(
    token: str,
    operation_id: str,
    status: Literal["succeeded", "failed"],
    message: str | None,
    as_json: bool,
) -> None:
    """As an admin, record what really became of an unknown call."""
    async with ToolsClient(token=token) as client:
        _print_operations([await client.settle(operation_id, status, message)], as_json)


def _row(function: dict[str, Any], **_: Any) -> tuple[str, str, str]:
    schema = function["parameters"]
    required = schema.get("required", ())
    names = (name if name in required else f"{name}?" for name in schema.get("properties", ()))
    return function["name"], ", ".join(names), function["description"].partition("\n")[0]


def _print_operations(found: list[Operation], as_json: bool, limit: int = 1) -> None:
    print_list(found, _operation_row, "No calls found.", limit, as_json)


def _operation_row(call: Operation) -> dict[str, object]:
    return {
        "id": call.operation_id,
        "tool": call.tool_name,
        "user": call.user_id,
        "status": call.status,
        "agent": call.agent,
        "called": f"{call.created_at.astimezone():%F %T}",
    }
