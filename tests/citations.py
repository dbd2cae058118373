"""Finds what a page cites that does not exist. The manual is Handrail's public interface."""

import ast
import os
import re
import tomllib
from functools import cache
from importlib import import_module
from pathlib import Path

from handrail.hook.main import parser as hook_parser
from handrail_cli.services import SERVICES
from handrail_service.configuration.file import SECTIONS, TABLES, tables_in
from handrail_service.configuration.tables.policies import StageTable
from tests import reference
from tests.harness import ROOT

# These look like Handrail's, but belong to another program, to the reader, or to a running stack.
NOT_OURS = {
    *("--acp", "--bare", "--force", "--force-with-lease", "--mirror", "--safe-mode"),
    *("JSON.stringify", "Promise.all", "RunState.reject", "handrail.resume.Q"),
    *("deploy/.env", "logs/", "postgres/", "rabbitmq/", "tests/node/node_modules"),
}
# Building an application connects to nothing.
_ENVIRONMENT = {
    "HANDRAIL_JWT_SECRET": "s" * 32,
    "HANDRAIL_SERVICE_KEY": "k" * 32,
    "HANDRAIL_AMQP_URL": "amqp://127.0.0.1:1",
    "HANDRAIL_DATABASE_URL": "postgres://127.0.0.1:1",
    "HANDRAIL_REVIEW_URL": "http://127.0.0.1:1",
}
_PACKAGES = {"handrail", "handrail_cli", "handrail_service"}
_PACKAGES |= {kind.package for kind in SERVICES.values()}
_BLOCK = re.compile(r"```(\w*)\n(.*?)```", re.DOTALL)
_MEMBER = r"(?:^    (?:async )?(?:def )?|self\.)(\w+)"
_CALL = r"(?:^|bin/|[(;&|] ?)(handrail(?:-hook)? .*?)(?= [|&>]|[);]|$)"


class Page:
    def __init__(self, text):
        self.text = text
        self.blocks = _BLOCK.findall(text)
        self.prose = _BLOCK.sub("", text)
        spans = re.findall(r"`([^`]+)`", self.prose.replace("\\|", "|"))
        self.spans = [" ".join(span.split()) for span in spans]

    def code(self, *languages):
        return [code for language, code in self.blocks if language in languages]

    def spans_like(self, pattern):
        return [found[0] for span in self.spans if (found := re.match(pattern, span))]


def missing_from(text):
    page = Page(text)
    of_the_product = (_settings, _commands, _flags, _routes, _metrics, _toml_keys)
    of_the_source = (_modules, _members, _paths)
    return {name for check in of_the_product + of_the_source for name in check(page)} - NOT_OURS


def _settings(page):
    classes = [kind for kinds in reference.SECTIONS.values() for kind in kinds]
    known = {f"HANDRAIL_{field.upper()}" for kind in classes for field in kind.model_fields}
    for name in re.findall(r"HANDRAIL_[A-Z_]*[A-Z]\b", page.text):
        if name.removesuffix("_FILE") not in known and not name.startswith("HANDRAIL_TEST_"):
            yield name


@cache
def _flags_by_command():
    found = {
        path: {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        for path, command in reference.commands().items()
    }
    found["handrail-hook"] = set(hook_parser()._option_string_actions)
    return {path: {"--help", *flags} for path, flags in found.items()}


def _commands(page):
    known = _flags_by_command()
    groups = {path.rpartition(" ")[0] for path in known}
    scripts = "\n".join(page.code("sh", "console")).replace("\\\n", " ")
    lines = [*page.spans, *re.sub(r"#.*", "", scripts).splitlines()]
    lines += [f"handrail {s}" for s in page.spans if f"handrail {s.partition(' ')[0]}" in groups]
    for line in lines:
        unquoted = re.sub(r"'.*?'|\".*?\"", "TEXT", line)
        for call in re.findall(_CALL, unquoted):
            program, *words = call.split()
            paths = [program]
            while paths[0] in groups and words and re.fullmatch(r"[a-z][a-z|-]*", words[0]):
                paths = [f"{paths[0]} {name}" for name in words.pop(0).split("|")]
            yield from (path for path in paths if path not in known)
            if paths[0] in known:
                flags = re.findall(r"--[a-z-]+", " ".join(words))
                yield from (f"{paths[0]} {flag}" for flag in flags if flag not in known[paths[0]])


def _flags(page):
    """One that stands alone may be any command's, or a benchmark's or an example's."""
    scripts = source_in("benchmarks/", "examples/", "tests/chaos/", "tests/fuzz/")
    for flag in page.spans_like(r"--[a-z][a-z-]*"):
        is_of_a_command = any(flag in flags for flags in _flags_by_command().values())
        if not is_of_a_command and not re.search(rf"{flag}\b(?!-)", scripts):
            yield flag


@cache
def _apps():
    shapes = zip(SERVICES.values(), reference.SERVICES.values(), strict=True)
    return [
        import_module(f"{kind.package}.app").create_app(shape.from_environment(_ENVIRONMENT))
        for kind, shape in shapes
    ]


def _routes(page):
    """A page may leave out the prefix that it has named."""
    routes = [route for app in _apps() for route in app.routes]
    cited = re.findall(r"\b(GET|POST|PUT|PATCH|DELETE) (/[\w./{}-]*)", page.text)
    with_no_method = re.findall(r"(?:`|_URL\}?|:\d{4})(/api/[\w./{}$-]+)", page.text)
    cited += [("", path) for path in with_no_method]
    for method, path in cited:
        wholes = [prefix + path for prefix in ("", "/api/review", "/api/tools")]
        is_prefix = not method and any(r.path.startswith(f"{path.rstrip('/')}/") for r in routes)
        if not is_prefix and not any(_serves(r, method, each) for r in routes for each in wholes):
            yield f"{method} {path}".strip()


def _serves(route, method, path):
    methods = getattr(route, "methods", None) or [method]
    # An id may hold a slash, so the route's own pattern would also take any path below it.
    pattern = re.sub(r"\{.*?\}", "[^/]*", route.path)
    return (not method or method in methods) and re.fullmatch(pattern, path)


def _metrics(page):
    known = [metric.name for app in _apps() for metric in app.state.health.registry.collect()]
    for name in set(page.spans_like(r"handrail_\w+")) - _PACKAGES:
        is_prefix = name.endswith("_") and any(each.startswith(name) for each in known)
        family = re.sub(r"_(total|bucket|count|sum)$", "", name)
        if not is_prefix and name not in known and family not in known:
            yield name


def _toml_keys(page):
    inner = [*TABLES.values(), StageTable]
    known = {*SECTIONS, *(key for table in inner for key in table.model_fields)}
    cited = [span.strip("[") for span in page.spans_like(r"\[\[\w+")]
    cited += page.spans_like(r"\w+(?= = (\[|true$|false$))")
    heading = r"^\| Key\b[^|]*\| (?:Default|Meaning) .*\n((?:\|.*\n)+)"
    for rows in re.findall(heading, page.prose, re.MULTILINE):
        cited += re.findall(r"`(\w+)`", "".join(row.split("|")[1] for row in rows.splitlines()))
    yield from (key for key in cited if key not in known)
    for file in map(tomllib.loads, page.code("toml")):
        yield from (key for key in file if key not in known)
        for name in file.keys() & TABLES:
            for entry in tables_in(file, name).values():
                strangers = entry.keys() - TABLES[name].model_fields
                yield from (f"{name}.{key}" for key in strangers)


def _modules(page):
    cited = page.spans_like(r"handrail\w*(\.\w+)+")
    for code in page.code("python"):
        cited += re.findall(r"(?<![\w/.\"'-])handrail\w*(?:\.\w+)+", code)
        for module, names in re.findall(r"from (handrail\S*) import (\([^)]*\)|[\w, ]+)", code):
            cited += [f"{module}.{name}" for name in re.findall(r"(\w+)(?: as \w+)?", names)]
    source = source_in("shared/", "services/")
    for name in set(cited):
        # A queue or a file, such as handrail.toml, ends some string in the source.
        if not _is_defined(name) and not any(f'{c}{name}"' in source for c in '"/'):
            yield name


def _is_defined(dotted):
    """It reads the source, since importing an adapter would load its whole framework."""
    parts = dotted.split(".")
    for length in range(len(parts), 0, -1):
        module, inside = "/".join(parts[:length]), parts[length:]
        for file in _files():
            if file.endswith((f"/{module}.py", f"/{module}/__init__.py")):
                owners = [_names_in(file), *map(_members_of, inside[:-1])]
                return all(name in owner for name, owner in zip(inside, owners, strict=False))
    return False


@cache
def _names_in(file):
    """What it defines, imports or assigns."""
    nodes = ast.walk(ast.parse(_text(file)))
    return {getattr(node, "name", None) or getattr(node, "id", None) for node in nodes}


def _members(page):
    for name in page.spans_like(r"([A-Z]\w*[a-z]\w*|JSON|run)\.(?!md\b|js\b)\w+"):
        owner, member = name.split(".")
        if member not in _members_of("Run" if owner == "run" else owner):
            yield name


@cache
def _members_of(name):
    """In any class of that name, in Python or in TypeScript, or in one of its bases."""
    members = set()
    for file in _files():
        if "tests/" in file or not re.search(rf"class {name}\b", _text(file)):
            continue
        if file.endswith(".ts"):
            members |= set(re.findall(r"^  (?:\w+ )*(\w+)[(<:?]", _text(file), re.MULTILINE))
        elif file.endswith(".py"):
            for kind in ast.walk(ast.parse(_text(file))):
                if isinstance(kind, ast.ClassDef) and kind.name == name:
                    members |= set(re.findall(_MEMBER, ast.unparse(kind), re.MULTILINE))
                    bases = {re.sub(r".*\.|\[.*", "", ast.unparse(base)) for base in kind.bases}
                    members = members.union(*map(_members_of, bases - {name}))
    return members


def _paths(page):
    """A page may leave out the folders above the one that it is about."""
    tops = "|".join({re.escape(file.split("/")[0]) for file in _files() if "/" in file})
    for path in page.spans_like(rf"(({tops})/[\w./-]*|\w[\w/-]*/([\w-]+\.(py|js|ts|sql))?)$"):
        pattern = re.escape(path.rstrip("/")).replace("NNNN_name", r"\d{4}_\w+")
        if not re.search(rf"(^|/){pattern}(/|$)", "\n".join(_files()), re.MULTILINE):
            yield path


@cache
def _files():
    found = []
    for folder, inside, names in os.walk(ROOT):
        inside[:] = [n for n in inside if n == ".ci" or not re.match(r"\.|__py|node_modules", n)]
        found += [(Path(folder) / name).relative_to(ROOT).as_posix() for name in names]
    return found


@cache
def _text(file):
    is_source = file.endswith((".py", ".ts", ".mts"))
    return (ROOT / file).read_text(encoding="utf-8") if is_source else ""


@cache
def source_in(*folders):
    return "\n".join(_text(file) for file in _files() if file.startswith(folders))
