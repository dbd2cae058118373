import asyncio
from pathlib import Path
from typing import Any

import click

from handrail.models.tools import CHAT
from handrail.tools import BaseTool
from handrail_cli.commands.policy.explaining import describe_file, explain
from handrail_cli.terminal import options
from handrail_cli.terminal.config import config_file
from handrail_cli.terminal.json_argument import JSON
from handrail_cli.terminal.output import warn
from handrail_cli.toolset import Toolset
from handrail_review.policies.condition import Subject
from handrail_review.policies.policies import Policies
from handrail_review.policies.totals import TotalValues, from_json
from handrail_review.policy_changes.jobs import read_rules
from handrail_service.configuration.file import ConfigFile
from handrail_service.configuration.tables.policies import check_total_value
from handrail_service.identity.agents import agent_of_graph
from handrail_service.policy_checks.mistakes import refuse
from handrail_service.policy_checks.unmet import unmet_in


@click.command()
@options.config
@click.option("--node", "node_id", help="Try a sample request of this node or tool.")
@click.option(
    "--data", type=JSON, default="{}", help="Its input_data: JSON, @FILE, or - for stdin."
)
@click.option("--user", "user_id", default="user", show_default=True, help="Its owner.")
@click.option("--graph", "graph_id", default=CHAT, show_default=True, help="Its graph.")
@click.option("--agent", help="Its agent; by default its graph, unless that is chat.")
@click.option("--schema", type=JSON, help="Its edit_schema; by default, its tool's parameters.")
@click.option("--facts", type=JSON, help="What its tool looked up; by default, that failed.")
@click.option(
    "--totals",
    type=JSON,
    help='With this request, such as {"refunded": 2495}; by default, it is alone in each.',
)
@click.option("--mark", "marks", multiple=True, help="A mark that its run bears. Repeat for more.")
@options.as_json
def check(
    config: Path | None,
    node_id: str | None,
    data: Any,
    user_id: str,
    graph_id: str,
    agent: str | None,
    schema: Any,
    facts: Any,
    totals: Any,
    marks: tuple[str, ...],
    as_json: bool,
) -> None:
    """Validate the file and its examples, and say which policy a sample request meets, and why."""
    if node_id is None and (
        data != {} or marks or any(x is not None for x in (schema, agent, facts, totals))
    ):
        raise click.UsageError("A sample request needs --node")
    if not isinstance(facts, dict | None):
        raise click.BadParameter("must be a JSON object", param_hint="--facts")
    file = config_file(config)
    policies, _ = read_rules(file)
    given = _given_totals({} if totals is None else totals, policies)
    if unknown := {*marks} - {mark.name for mark in policies.marks}:
        raise click.BadParameter(f"there is no mark named {min(unknown)!r}", param_hint="--mark")
    for harmless in unmet_in(policies.all):
        warn(str(harmless))
    tools = _checked_tools(file)
    if node_id is None:
        describe_file(file, policies, as_json)
        return
    if tool := tools.get(node_id) if schema is None else None:
        data, schema = _as_reviewed(tool, data), tool.parameters
        if graph_id != CHAT:
            warn(f"a real call of the tool {node_id} has the graph {CHAT}")
    agent = agent or agent_of_graph(graph_id) or ""
    subject = Subject(
        data, user_id, graph_id, node_id, schema, agent, facts, marks=frozenset(marks)
    )
    explain(policies, subject, given, tool, as_json)


def _given_totals(given: Any, policies: Policies) -> TotalValues:
    if not isinstance(given, dict):
        raise click.BadParameter("must be a JSON object of numbers", param_hint="--totals")
    names = [total.name for total in policies.totals]
    for name, value in given.items():
        if name not in names:
            known = f"the totals are {', '.join(names)}" if names else "the file has none"
            problem = f"there is no total named {name!r}; {known}"
            raise click.BadParameter(problem, param_hint="--totals")
        try:
            check_total_value(value)
        except ValueError as error:
            raise click.BadParameter(f"{name} {error}", param_hint="--totals") from None
    return from_json(given)


def _checked_tools(file: ConfigFile) -> dict[str, BaseTool]:
    """Refuses a policy that misses its tool, and warns of tools that it could not look at."""
    toolset = Toolset(file)
    asyncio.run(toolset.list_servers())
    for failure in toolset.failures:
        warn(f"not every tool was checked: {failure}")
    for operation in toolset.left_out:
        warn(operation)
    for server in toolset.unlisted_servers():
        needed = (
            "HANDRAIL_SERVICE_KEY, and a tool runner at HANDRAIL_TOOLS_URL that lists its tools"
        )
        warn(f"the MCP server {server} was not checked. That needs {needed}")
    refuse(file.path, toolset.gaps())
    return toolset.tools


def _as_reviewed(tool: BaseTool, data: Any) -> Any:
    """The tool runner converts a call's arguments and fills in defaults before it asks."""
    try:
        if not isinstance(data, dict):
            raise TypeError("A tool's arguments are a JSON object")
        return tool._validate_arguments(data).data
    except Exception as error:  # A tool's own validator may raise anything.
        warn(f"the tool runner would refuse this call before any policy. {error}")
        return data
