"""A worker's variables: ours, less our secrets, and less those that only `handrail.toml` uses."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from urllib.parse import unquote

import structlog

from handrail import environment
from handrail_service.configuration.file import ConfigFile

# `HANDRAIL_KEY` is an agent's, and is there for a tool that uses the SDK.
_SECRET = re.compile(r"HANDRAIL_\w*(SECRET|PASSWORD|TOKEN|_KEY|DATABASE\w*_URL|(AMQP|STREAM)_URL)")
_PASSWORD = re.compile(r"://[^/@:]*:([^/@]+)@")
# A shorter secret, such as the password `handrail`, turns up in other values by chance.
_TELLING_LENGTH = 16
_REFERENCE = re.compile(r"(?:\$\{(?:env:)?|\$|\{env:)(\w+)")
_IMPORTED = re.compile(r"(?m)^[ \t]*(?:from|import) +([\w., ]+?)(?= import\b|[^\w., ]|$)")
_EVERYONES = re.compile(
    r"(?i)PATH|HOME|USER|LOGNAME|SHELL|PWD|TMPDIR|TERM|TZ|LANG|LC_\w+|XDG_\w+|PYTHON\w+"
    r"|LD_LIBRARY_PATH|VIRTUAL_ENV|(HTTPS?|ALL|NO)_PROXY|SSL_CERT_(FILE|DIR)"
)

log = structlog.get_logger()


def environment_for(entry: str, config: ConfigFile, ours: Mapping[str, str]) -> dict[str, str]:
    """A variable that the entry's own source names is not only the file's, so it stays."""
    settings = environment.read(ours)
    secrets = _secrets_in(settings)
    withheld = {name for name in _named_by(config) if not _EVERYONES.fullmatch(name)}
    if withheld:
        withheld -= set(re.findall(r"\w+", _source_of(entry, config.folder)))
    if missing := sorted(withheld & ours.keys()):
        log.info("variables_withheld", entry=entry, names=missing)
    if not _PASSWORD.search(settings.get("HANDRAIL_DATABASE_URL", "")):
        withheld.add("PGPASSWORD")
    return {
        name: value
        for name, value in ours.items()
        if (
            not (_SECRET.match(name) or withheld & {name, name.removesuffix("_FILE")})
            and not any(secret in value for secret in secrets)
        )
        # An empty one keeps the SDK from borrowing a value from ./.handrail/env.
        or not value
    }


def _secrets_in(settings: Mapping[str, str]) -> Collection[str]:
    """Our secrets' values, to find a copy under another name, such as `POSTGRES_PASSWORD`."""
    found = []
    for name, value in settings.items():
        if _SECRET.match(name):
            passwords = _PASSWORD.findall(value)
            if passwords or not name.endswith("_URL"):
                found += [*environment.split_list(value), *passwords, *map(unquote, passwords)]
    return [secret for secret in found if len(secret) >= _TELLING_LENGTH]


def _named_by(config: ConfigFile) -> set[str]:
    names = set(re.findall(r"\$\{(\w+)\}", repr(config.sections)))
    files = config.sections.get("mcp_json", [])
    for file in files if isinstance(files, list) else [files]:
        names.update(_REFERENCE.findall(_text_of(config.folder / Path(str(file)).expanduser())))
    return names


def _source_of(entry: str, folder: Path) -> str:
    """With that of all that it imports from the folder. Nothing is imported."""
    files, top = [folder / entry], entry.partition(".")[0]
    if not entry.endswith(".py"):
        with suppress(ImportError, ValueError):
            files = _files_of(find_spec(top) or PathFinder.find_spec(top, [str(folder)]))
    texts, known = [], {""}
    while files:
        texts.append(_text_of(files.pop()))
        imported = re.findall(r"[\w.]+", " ".join(_IMPORTED.findall(texts[-1])))
        for top in {name.partition(".")[0] for name in imported} - known:
            known.add(top)
            files += _files_of(PathFinder.find_spec(top, [str(folder)]))
    return "\n".join(texts)


def _files_of(module: ModuleSpec | None) -> list[Path]:
    if module and module.submodule_search_locations:
        return [f for place in module.submodule_search_locations for f in Path(place).rglob("*.py")]
    return [Path(module.origin)] if module and module.origin else []


def _text_of(file: Path) -> str:
    """Whoever needs a file that cannot be read will say so."""
    with suppress(OSError):
        return file.read_text(errors="replace")
    return ""
