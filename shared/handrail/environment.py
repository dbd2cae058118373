"""Where settings come from: the environment, files that it names, then `./.handrail/env`."""

import os
from collections.abc import Mapping
from pathlib import Path

from handrail.errors import ConfigurationError

PREFIX = "HANDRAIL_"
DEV_ENV_FILE = Path(".handrail/env")


def read(variables: Mapping[str, str] | None = None) -> dict[str, str]:
    """All `HANDRAIL_*` values, from `variables` alone where given. An empty value is unset."""
    if variables is None:
        values = read_env_file(DEV_ENV_FILE) | _with_files_read(os.environ)
    else:
        values = _with_files_read(variables)
    return {name: value for name, value in values.items() if value}


def require(name: str) -> str:
    value = read().get(name)
    if value is None:
        raise ConfigurationError(
            f"{name} is not set. Set it, or run `handrail dev` in this folder first."
        )
    return value


def service_key() -> str:
    """The key that a client sends: the first, where servers accept several."""
    return split_list(require("HANDRAIL_SERVICE_KEY"))[0]


def split_list(value: str) -> list[str]:
    return [item.strip() for item in value.split(",") if item.strip()] or [""]


def read_env_file(path: Path) -> dict[str, str]:
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except (FileNotFoundError, NotADirectoryError):
        return {}
    except (OSError, UnicodeDecodeError) as error:
        raise ConfigurationError(f"Cannot read {path}: {error}") from None
    pairs = (line.partition("=") for line in lines if line.startswith(PREFIX))
    return {name: value for name, _, value in pairs}


def _with_files_read(variables: Mapping[str, str]) -> dict[str, str]:
    values = {name: value for name, value in variables.items() if name.startswith(PREFIX)}
    for pointer in [name for name in values if name.endswith("_FILE") and values[name]]:
        name = pointer.removesuffix("_FILE")
        if values.get(name):
            raise ConfigurationError(f"Set {name} or {pointer}, not both")
        try:
            values[name] = Path(values.pop(pointer)).read_text(encoding="utf-8-sig").strip()
        except (OSError, UnicodeDecodeError) as error:
            raise ConfigurationError(f"Cannot read the file in {pointer}: {error}") from None
    return values
