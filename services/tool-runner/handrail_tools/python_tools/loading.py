"""Finding the tools that `handrail.toml` lists."""

import asyncio
import importlib
import importlib.util
import inspect
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from handrail.errors import ConfigurationError
from handrail.tools import BaseTool
from handrail.tools.function import FunctionTool

if TYPE_CHECKING:  # A worker has no use for it.
    from handrail_service.configuration.file import ConfigFile


def load_tools(config: "ConfigFile") -> dict[str, list[BaseTool]]:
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


def entries_of(config: "ConfigFile") -> list[str]:
    return list(dict.fromkeys(config.section("tools", list[str], [])))


def check_connection(config: "ConfigFile", tool: str, name: str | None) -> None:
    if name is not None and name not in config.sections.get("connection", {}):
        raise ConfigurationError(f"{tool} needs a table [connection.{name}], and there is none")


def mistake_in(config: "ConfigFile", entry: str, cause: object) -> ConfigurationError:
    return ConfigurationError(f"{config.path}: tools: {entry}: {cause}")


def load_entry(entry: str, folder: Path) -> list[BaseTool]:
    # Last, so that tool files can import their neighbours but hide no library.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    try:
        return _tools_in(_import(entry, folder))
    except ConfigurationError:
        raise
    except (Exception, SystemExit) as error:
        raise ConfigurationError(_explain(error)) from error


@contextmanager
def _as_if_no_loop_ran() -> Iterator[None]:
    """A file may call `asyncio.run` as it loads. In another thread it could not use `signal`."""
    ours = asyncio._get_running_loop()
    asyncio._set_running_loop(None)
    try:
        yield
    finally:
        asyncio._set_running_loop(ours)


def _import(entry: str, folder: Path) -> ModuleType:
    if not entry.endswith(".py"):
        return importlib.import_module(entry)
    path = (folder / entry).resolve()
    if not path.is_file():
        raise ConfigurationError(f"there is no file {path}")
    # Under its own name where that finds it, so that a neighbour's import gets the same module.
    name = path.stem
    own = importlib.util.find_spec(name) if name.isidentifier() else None
    if own and own.origin and Path(own.origin).resolve() == path:
        return importlib.import_module(name)
    name = f"handrail_tool_file_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec and spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _tools_in(module: ModuleType) -> list[BaseTool]:
    """Its tools, its objects' tools, and one of each named tool class that it does not use."""
    public = getattr(module, "__all__", None)
    names = public if public is not None else [n for n in vars(module) if not n.startswith("_")]
    members = [getattr(module, name) for name in names]
    found = [*members, *(method for each in members for method in _methods_of(each))]
    tools = list(dict.fromkeys(each for each in found if isinstance(each, BaseTool)))
    for each in members:
        if (
            inspect.isclass(each)
            and issubclass(each, BaseTool)
            and (public is not None or f"{each.__module__}.".startswith(f"{module.__name__}."))
            and (hasattr(each, "name") or _may_name_itself(each))
            and not inspect.isabstract(each)
            and not any(type(tool) is each for tool in tools)
        ):
            made = each()
            if hasattr(each, "name") or hasattr(made, "name"):
                tools.append(made)
    if not tools:
        raise ConfigurationError("it has no `@tool` function and no `BaseTool` with a name")
    return tools


def _methods_of(instance: object) -> list[object]:
    """Its methods that are tools, found without running any of its properties."""
    kinds = reversed(type(instance).__mro__)
    members = {name: each for kind in kinds for name, each in vars(kind).items()}
    return [
        getattr(instance, name)
        for name, each in members.items()
        if type(each) is FunctionTool and each._needs_instance and not name.startswith("_")
    ]


def _may_name_itself(kind: type[BaseTool]) -> bool:
    """Whether a class with no name can be made, to see if its `__init__` gives it one."""
    try:
        inspect.signature(kind).bind()
    except TypeError:
        return False
    return not kind.__subclasses__()


def _explain(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [frame for frame in frames if frame.name == "<module>"]
    place = f" ({own[-1].filename}, line {own[-1].lineno})" if own else ""
    told = traceback.TracebackException.from_exception(error)
    told.stack[:] = frames[frames.index(own[0]) :] if own else frames[-1:]
    return f"{type(error).__name__}: {error}{place}\n{''.join(told.format())}".rstrip()
