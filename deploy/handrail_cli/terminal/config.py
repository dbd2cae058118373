"""Finding the `handrail.toml` that a command is to look at."""

import os
from pathlib import Path

from handrail import environment
from handrail.errors import ConfigurationError
from handrail_service.configuration.file import DEFAULT_PATH, ConfigFile


def config_file(given: Path | None) -> ConfigFile:
    """The file being written here comes before the one that a running `handrail dev` has loaded."""
    variables = environment.read(os.environ if DEFAULT_PATH.exists() else None)
    path = given or Path(variables.get("HANDRAIL_CONFIG", DEFAULT_PATH))
    if not path.exists():
        raise ConfigurationError(f"There is no {path}; name the file with --config")
    return ConfigFile.read(path)
