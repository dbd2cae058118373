import asyncio
from contextlib import suppress
from datetime import datetime

import click

from handrail import jsontext
from handrail.models import WSMethod, WSPush
from handrail.subscriber import Gap, Subscriber
from handrail_cli.terminal import options
from handrail_cli.terminal.callers import acting_as
from handrail_cli.terminal.output import print_json, say


@click.command("watch")
@click.argument("runs", nargs=-1, metavar="[RUN]...")
@click.option("--graph", "graphs", multiple=True, help="Also watch this graph's runs; repeatable.")
@click.option(
    "--since",
    metavar="WHEN",
    help="`now`, `start` of the replay window, or a cursor that --json printed. "
    "By default `start` for a RUN, and otherwise `now`.",
)
@acting_as("user")
@options.as_json
async def command(
    runs: tuple[str, ...], graphs: tuple[str, ...], since: str | None, token: str, as_json: bool
) -> None:
    """Print your notifications, and the events of each RUN, until interrupted.

    It resumes after a lost connection, and says so if events may have been missed.
    """
    with suppress(asyncio.CancelledError):  # Ctrl-C, which is how it is meant to end.
        async with Subscriber(token, since=since or "now", timeout=10) as subscriber:
            for run in runs:
                await subscriber.subscribe_run(run, since=since or "start")
            for graph in graphs:
                await subscriber.subscribe_graph(graph, since=since or "now")
            click.echo("Watching. Ctrl-C stops.", err=True)
            async for item in subscriber:
                if not as_json:
                    say(f"{datetime.now().astimezone():%H:%M:%S}  {_line(item)}")
                elif isinstance(item, Gap):
                    print_json({"method": "gap", "channel": item.channel}, one_line=True)
                else:
                    print_json(item, one_line=True)


def _line(item: WSPush | Gap) -> str:
    if isinstance(item, Gap):
        return f"GAP: some of {item.channel or 'your notifications'} may have been missed"
    data = item.data
    if item.method is WSMethod.GRAPH_EXECUTION_EVENT:
        return f"{data['status']:<10}  run {data['id']} of {data['graph_id']}"
    if item.method is WSMethod.NODE_EXECUTION_EVENT:
        step = f"{data['node_id']} ({data['node_exec_id']})"
        return f"{data['status']:<10}  run {data['graph_exec_id']}, step {step}"
    others = {key: value for key, value in data.items() if key not in ("type", "event")}
    return f"{data['type']} {data['event']}  {jsontext.dumps(others).decode()}"
