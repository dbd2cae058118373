"""Importing one entry of `tools`, and finding the tools in it."""

import importlib
import importlib.util
import inspect
import sys
import traceback
from pathlib import Path
from types import ModuleType

from handrail.errors import ConfigurationError
from handrail.tools import BaseTool
from handrail.tools.function import FunctionTool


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
