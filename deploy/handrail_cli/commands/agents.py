import click

from handrail.models import AgentActivity, AgentPage
from handrail_cli.client import Client
from handrail_cli.terminal import options
from handrail_cli.terminal.callers import acting_as
from handrail_cli.terminal.output import print_list
from handrail_cli.terminal.words import local_time


@click.group("agents")
def command() -> None:
    """See what agents are doing."""


@command.command("list")
@options.limit
@acting_as("admin by default")
@options.as_json
async def list_agents(token: str, limit: int, as_json: bool) -> None:
    """List every agent that has a key, a recorded run or a review. For admins and auditors."""
    async with Client(token=token) as client:
        agents = await client.listed(AgentPage, "/api/agents", limit)
    print_list(agents, _row, "No agent has a key, a run or a review yet.", limit, as_json)


def _row(activity: AgentActivity) -> dict[str, object]:
    return {
        "agent": activity.agent,
        "runs under way": activity.runs_under_way,
        "reviews waiting": activity.reviews_waiting,
        "active keys": activity.active_keys,
        "last active": local_time(activity.last_active_at),
    }
