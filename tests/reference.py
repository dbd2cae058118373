"""Writes the manual's reference of settings and commands from the code: `make manual`."""

import ast
import inspect
import itertools
import re

import click
from pydantic import ByteSize

from handrail.hook.main import parser as hook_parser
from handrail.runs.limits import Limits
from handrail_cli import variables
from handrail_cli.main import main
from handrail_gateway import settings as gateway
from handrail_review import settings as review
from handrail_service.configuration import settings as shared
from handrail_tools import settings as tools
from tests.harness import ROOT

SERVICES = {
    "the gateway": gateway.GatewaySettings,
    "the review service": review.ReviewSettings,
    "the tool runner": tools.ToolsSettings,
}
SECTIONS = {
    "Identity": [shared.IdentitySettings],
    "Every service": [shared.ServiceSettings],
    "Database and addresses": [shared.RestServiceSettings],
    "Event stream": [shared.StreamSettings],
    "Gateway": [gateway.SocketLimits, gateway.GatewaySettings],
    "Reviews": [review.ReviewSettings],
    "Inbox": [review.InboxSettings],
    "Audit log": [review.AuditSettings],
    "Deliveries": [review.DeliverySettings],
    "Run history": [review.HistorySettings],
    "Tools": [tools.ToolsSettings],
    "MCP": [tools.McpSettings],
    "SDKs and the hook": [variables.AgentVariables],
    "Runs": [Limits],
    "The command": [variables.CommandVariables],
    "Database roles": [variables.MigrationVariables],
    "Compose": [variables.ComposeVariables],
}
OTHER_READERS = {
    variables.AgentVariables: "the SDKs and the command. The hook reads only the first two",
    Limits: "the SDKs",
    variables.CommandVariables: "`handrail`",
    variables.MigrationVariables: "`handrail migrate`",
    variables.ComposeVariables: "`deploy/compose.yaml`, from `deploy/.env`",
}
NOTICE = "<!-- `make manual` writes this page from the code, with tests/reference.py. -->"

ABOUT_SETTINGS = """\
# Settings

Settings are environment variables, shown here with any default in brackets. Space around a value is
ignored, and an empty value is not set. Write a duration as `90s`, `1h30m` or `7 days`, a size as
`4MiB`, and a list with commas.

The services, the command and the Python SDK take what is missing from `./.handrail/env`, which
`handrail dev` writes. They and the hook also read any setting from the file that `NAME_FILE` names.
The hook never reads `./.handrail/env`, or a project could choose who reviews it."""

ABOUT_COMMANDS = """\
# Commands

Add `--help` to a command for its options. Most take `--json`, and those that talk to a service take
options that say [who they act as](access.md#who-a-command-acts-as). Commands exit with 0 on
success, 1 on a failure and 2 on wrong usage."""


def pages():
    """The text of each page, by its path."""
    folder = ROOT / "docs/reference"
    parts = {"settings.md": _settings_page(), "commands.md": _commands_page()}
    return {folder / name: "\n\n".join([NOTICE, *each]) + "\n" for name, each in parts.items()}


def _item(name, text):
    return f"- {name}: {' '.join(text.split())}"


def _settings_page():
    yield ABOUT_SETTINGS
    for title, classes in SECTIONS.items():
        yield f"## {title}\n\nRead by {_readers(classes[0])}."
        yield "\n".join(
            _item(_with_default(name, kind.model_fields[name]), meaning)
            for kind in classes
            for name, meaning in meanings(kind).items()
        )


def _with_default(name, field):
    variable, default = f"`HANDRAIL_{name.upper()}`", _default(field)
    return f"{variable} ({default})" if default else variable


def _readers(kind):
    names = [name for name, whole in SERVICES.items() if issubclass(whole, kind)]
    if len(names) == len(SERVICES):
        return "all three services"
    return " and ".join(names) or OTHER_READERS[kind]


def meanings(kind):
    """The docstrings of a class's own fields. pydantic could read them, but at every start-up."""
    body = ast.parse(inspect.getsource(kind)).body[0].body
    return {
        field.target.id: after.value.value
        for field, after in itertools.pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(after, ast.Expr)
    }


def _default(field):
    """As a person would type it."""
    value = field.default
    if field.is_required():
        return "required"
    if value in (None, "", []):
        return ""
    if isinstance(value, ByteSize):
        value = _in_largest_unit(value, GiB=1024**3, MiB=1024**2, KiB=1024, B=1)
    elif any(getattr(each, "func", None) is shared.parse_duration for each in field.metadata):
        value = _in_largest_unit(value, d=86400, h=3600, m=60, s=1)
    return f"`{str(value).lower() if isinstance(value, bool) else value}`"


def _in_largest_unit(amount, **units):
    return next(f"{amount // size}{unit}" for unit, size in units.items() if amount % size == 0)


def commands(command=main, path="handrail"):
    """Every command and group, by the words that call it."""
    found = {path: command}
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            found |= commands(command.get_command(context, name), f"{path} {name}")
    return found


def _commands_page():
    yield ABOUT_COMMANDS
    hook = hook_parser()
    items = [
        _command_item(path, command)
        for path, command in commands().items()
        if not isinstance(command, click.Group)
    ]
    yield "\n".join([*items, _item("`handrail-hook CLIENT`", _first_sentence(hook.description))])


def _command_item(path, command):
    options = [each for each in command.params if isinstance(each, click.Option)]
    if undescribed := [each.name for each in options if not each.help]:
        raise ValueError(f"These options of `{path}` have no help: {undescribed}")
    context = click.Context(command)
    arguments = [p.make_metavar(context) for p in command.params if isinstance(p, click.Argument)]
    return _item(f"`{' '.join([path, *arguments])}`", _first_sentence(command.help))


def _first_sentence(text):
    return re.split(r"(?<=\.)\s", text, maxsplit=1)[0]


if __name__ == "__main__":
    for page, text in pages().items():
        page.parent.mkdir(exist_ok=True)
        page.write_text(text, encoding="utf-8")
