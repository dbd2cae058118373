"""The entries of `tools` in `handrail.toml`, and loading them without workers."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from handrail.errors import ConfigurationError
from handrail.tools import BaseTool
from handrail_service.configuration.file import ConfigFile
from handrail_tools.python_tools.inside.importing import load_entry


def load_tools(config: ConfigFile) -> dict[str, list[BaseTool]]:
    """Each entry's tools, in this process, for a command. One that several import is given once."""
    loaded: dict[str, list[BaseTool]] = {}
    for entry in entries_of(config):
        try:
            with _as_if_no_loop_ran():
                found = load_entry(entry, config.folder)
            for tool in found:
                check_connection(config, tool.name, tool.connection)
        except ConfigurationError as error:
            raise mistake_in(config, entry, error) from error
        known = [tool for tools in loaded.values() for tool in tools]
        loaded[entry] = [tool for tool in found if tool not in known]
    return loaded


def entries_of(config: ConfigFile) -> list[str]:
    return list(dict.fromkeys(config.section("tools", list[str], [])))


def check_connection(config: ConfigFile, tool: str, name: str | None) -> None:
    if name is not None and name not in config.sections.get("connection", {}):
        raise ConfigurationError(f"{tool} needs a table [connection.{name}], and there is none")


def mistake_in(config: ConfigFile, entry: str, cause: object) -> ConfigurationError:
    return ConfigurationError(f"{config.path}: tools: {entry}: {cause}")


@contextmanager
def _as_if_no_loop_ran() -> Iterator[None]:
    """A file may call `asyncio.run` as it loads. In another thread it could not use `signal`."""
    ours = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio._set_running_loop(ours)
