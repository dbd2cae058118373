"""Where settings come from: the environment, files that it names, then `./.handrail/env`."""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from dotenv.parser import parse_stream

from handrail.errors import ConfigurationError

PREFIX = "HANDRAIL_"
DEV_ENV_FILE = Path(".handrail/env")

Values = Mapping[str, str]
"""What `read` returns. It takes a while, so a run reads once and passes them on."""


class Concealed(dict[str, str]):
    """Holds secrets, which a debugger or an error report must not show."""

    def __repr__(self) -> str:
        return f"<{', '.join(self)}>"


def read(variables: Mapping[str, str] | None = None) -> dict[str, str]:
    """All `HANDRAIL_*` values, from `variables` alone where given.

    White space around a value is no part of it, and an empty value is unset.
    """
    if variables is None:
        values = read_env_file(DEV_ENV_FILE) | _with_files_read(os.environ)
    else:
        values = _with_files_read(variables)
    return Concealed({name: value for name, value in values.items() if value})


def require(name: str, values: Values | None = None) -> str:
    value = (read() if values is None else values).get(name)
    if value is None:
        raise ConfigurationError(
            f"{name} is not set. Set it, or run `handrail dev` in this folder first."
        )
    return value


def program_key(values: Values) -> tuple[str, str]:
    """The name and value of the key that a program sends: its agent's, or the first service key."""
    if key := values.get("HANDRAIL_KEY"):
        return "HANDRAIL_KEY", key
    if keys := values.get("HANDRAIL_SERVICE_KEY"):
        return "HANDRAIL_SERVICE_KEY", split_list(keys)[0]
    raise ConfigurationError(
        "HANDRAIL_KEY is not set, and HANDRAIL_SERVICE_KEY is not set either. Set one, or run "
        "`handrail dev` in this folder first."
    )


def split_list(value: str) -> list[str]:
    return [item.strip() for item in value.split(",") if item.strip()] or [""]


def read_env_file(path: Path) -> dict[str, str]:
    """The `HANDRAIL_*` values of a dotenv file, in which `$` is a character like any other."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            # `dotenv_values` would skip a broken line, and its setting would fall to the default.
            statements = list(parse_stream(file))
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except UnicodeDecodeError:
        raise ConfigurationError(f"Cannot read {path}: save it as UTF-8") from None
    except OSError as error:
        raise ConfigurationError(f"Cannot read {path}: {error}") from None
    for name, value, original, is_broken in statements:
        is_unread = is_broken or (name and value is None)
        if is_unread and (setting := re.search(f"{PREFIX}[A-Z_]+", original.string)):
            raise ConfigurationError(
                f"Cannot read {setting[0]} in {path}: write NAME=value, and close each quote"
            )
    return _ours({name: value for name, value, *_ in statements if name and value is not None})


def _ours(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: variables[name].strip() for name in variables if name.startswith(PREFIX)}


def _with_files_read(variables: Mapping[str, str]) -> dict[str, str]:
    values = _ours(variables)
    for pointer in [name for name in values if name.endswith("_FILE") and values[name]]:
        name = pointer.removesuffix("_FILE")
        if values.get(name):
            raise ConfigurationError(f"Set {name} or {pointer}, not both")
        try:
            values[name] = Path(values.pop(pointer)).read_text(encoding="utf-8-sig").strip()
        except (OSError, UnicodeDecodeError) as error:
            raise ConfigurationError(f"Cannot read the file in {pointer}: {error}") from None
    return values
