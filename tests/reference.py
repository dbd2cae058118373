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

Commands take their [settings](settings.md) from the environment, and then from `./.handrail/env`,
so they need no set-up in a folder where `handrail dev` runs. After `make dev`, the command is
`.venv/bin/handrail`. It exits with 0 on success, 1 on a failure and 2 on wrong usage.

`--json` prints JSON, and `--limit` is the most items to list, 100 by default. Control, invisible
and direction-changing characters are printed as JSON escapes, so that a payload cannot take over
your terminal."""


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


def _list(options):
    return "\n".join(f"- `{usage}`: {meaning}" for usage, meaning in options)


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
    del everything["handrail"]
    who = _options_of(everything["handrail reviews show"], but={"--json"})
    filters = _options_of(everything["handrail reviews stats"], but={"--json", "--by", *who})
    yield ABOUT_COMMANDS
    yield f"## Who you are\n\n{_list(who.values())}"
    yield "See [who a command acts as](access.md#who-a-command-acts-as)."
    yield f"## Review filters\n\n{_list(filters.values())}"
    for path, command in everything.items():
        yield f"{'#' * len(path.split())} {path}"
        yield from _command(command, {"who you are": who, "review filters": filters})
    yield from _hook()


def _command(command, shared_options):
    own, also = _options_of(command), []
    for title, options in shared_options.items():
        if options.keys() <= own.keys():
            own = {flag: row for flag, row in own.items() if flag not in options}
            also.append(f"[{title}](#{title.replace(' ', '-')})")
    for flag, usual in (("--limit", "The most to list."), ("--json", "Print JSON.")):
        if flag in own and own[flag][1] in (usual, f"{usual} Default: `100`."):
            also.append(f"`{flag}`")
            del own[flag]
    context = click.Context(command)
    arguments = [p.make_metavar(context) for p in command.params if isinstance(p, click.Argument)]
    takes = [f"`{' '.join(arguments)}`", *also] if arguments else also
    yield inspect.cleandoc(command.help) + (f"\nTakes {', '.join(takes)}." if takes else "")
    if own:
        yield _list(own.values())


def _options_of(command, but=()):
    """The usage and the meaning of each option, by its first flag."""
    context, found = click.Context(command), {}
    for option in command.params:
        if isinstance(option, click.Option) and option.opts[0] not in but:
            if not option.help:
                raise ValueError(f"{option.opts[0]} of `{command.name}` has no help")
            default = option.get_help_extra(context).get("default")
            meaning = option.help + (f" Default: `{default}`." if default else "")
            found[option.opts[0]] = (
                option.get_help_record(context)[0].removesuffix(" RANGE"),
                meaning,
            )
    return found


def _hook():
    parser = hook_parser()
    _help, client, *options = parser._actions
    yield "## handrail-hook"
    yield f"{parser.description}\nTakes `{{{'|'.join(client.choices)}}}`."
    usages = (" ".join(filter(None, [*each.option_strings, each.metavar])) for each in options)
    sentences = (f"{each.help[0].upper()}{each.help[1:]}." for each in options)
    yield _list(zip(usages, sentences, strict=True))


if __name__ == "__main__":
    for page, text in pages().items():
        page.parent.mkdir(exist_ok=True)
        page.write_text(text, encoding="utf-8")
