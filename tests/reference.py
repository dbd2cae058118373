"""Writes the manual's reference of settings and commands from the code: `make manual`."""

import ast
import inspect
import itertools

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

Settings are environment variables. Space around a value is ignored, and an empty value is not set.
Write a duration as `90s`, `1h30m` or `7 days`, a size as `4MiB`, and a list with commas.

The services, the command and the Python SDK take what is missing from `./.handrail/env`, which
`handrail dev` writes. They and the hook also read any setting from the file that `NAME_FILE` names.
The hook never reads `./.handrail/env`, or a project could choose who reviews it."""

ABOUT_COMMANDS = """\
# Commands

Add `--help` to a command to see what each of its options means. Commands take their
[settings](settings.md) from the environment, and then from `./.handrail/env`, so they need no
set-up in a folder where `handrail dev` runs. They exit with 0 on success, 1 on a failure and 2 on
wrong usage.

Most commands also take `--json`. Those that list take `--limit`, which is 100 by default. Those
that talk to a service take `--token`, `--user`, `--group` and `--admin`, which say
[who the command acts as](access.md#who-a-command-acts-as)."""


def pages():
    """The text of each page, by its path."""
    folder = ROOT / "docs/reference"
    parts = {"settings.md": _settings_page(), "commands.md": _commands_page()}
    return {folder / name: "\n\n".join([NOTICE, *each]) + "\n" for name, each in parts.items()}


def _table(headers, rows):
    head, *body = (f"| {' | '.join(map(_one_line, row))} |" for row in [headers, *rows])
    return "\n".join([head, "|---" * len(headers) + "|", *body])


def _one_line(text):
    return " ".join(text.split())


def _settings_page():
    yield ABOUT_SETTINGS
    for title, classes in SECTIONS.items():
        rows = [
            (f"`HANDRAIL_{name.upper()}`", _default(kind.model_fields[name]), meaning)
            for kind in classes
            for name, meaning in meanings(kind).items()
        ]
        yield f"## {title}\n\nRead by {_readers(classes[0])}."
        yield _table(["Setting", "Default", "Meaning"], rows)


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
    everything = commands()
    who = _flags_of(everything["handrail reviews show"]) - {"--json"}
    filters = _flags_of(everything["handrail reviews stats"]) - {"--json", "--by", *who}
    rows = [
        _command_row(path, command, who, filters)
        for path, command in everything.items()
        if not isinstance(command, click.Group)
    ]
    yield ABOUT_COMMANDS
    yield _table(["Command", "What it does", "Other options"], [*rows, _hook_row()])
    yield f"## Review filters\n\n{_as_code(sorted(filters))}"


def _command_row(path, command, who, filters):
    context = click.Context(command)
    arguments = [p.make_metavar(context) for p in command.params if isinstance(p, click.Argument)]
    flags = _flags_of(command) - {"--json", "--limit"}
    if who <= flags:
        flags -= who
    options = _as_code(sorted(flags))
    if filters <= flags:
        options = f"{_as_code(sorted(flags - filters))}, [filters](#review-filters)"
    return _as_code([" ".join([path, *arguments])]), command.help, options


def _flags_of(command):
    options = [each for each in command.params if isinstance(each, click.Option)]
    if undescribed := [each.name for each in options if not each.help]:
        raise ValueError(f"These options of `{command.name}` have no help: {undescribed}")
    flags = (flag for each in options for flag in (*each.opts, *each.secondary_opts))
    return {flag for flag in flags if flag.startswith("--")}


def _hook_row():
    parser = hook_parser()
    _help, client, *options = parser._actions
    usage = f"handrail-hook {{{'|'.join(client.choices)}}}"
    return _as_code([usage]), parser.description, _as_code(o.option_strings[0] for o in options)


def _as_code(words):
    """A bare | would end a table's cell."""
    return ", ".join(f"`{word}`" for word in words).replace("|", "\\|")


if __name__ == "__main__":
    for page, text in pages().items():
        page.parent.mkdir(exist_ok=True)
        page.write_text(text, encoding="utf-8")
