"""Variables in a JSON file, in each of the ways in which other clients write one."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from handrail_service.configuration.tables.base import expand_variables
from handrail_service.configuration.tables.tools import with_home

_VARIABLE = re.compile(
    r"\$\{(?P<braced>[^{}]+)\}"
    r"|(?<![\w$\\])\$(?P<bare>[A-Za-z_]\w*)"
    r"|^%(?P<windows>[A-Z_]{3}\w*)%",
    re.ASCII,
)

_PLAIN_NAME = re.compile(r"(?:\$\{?|^%)(\w+)")


@dataclass
class Variables:
    folder: Path
    own: dict[str, str] = field(default_factory=dict)
    """The server's `env`, which comes before the runner's."""
    used: set[str] = field(default_factory=set)
    """The names that have been read from `own`."""

    def expand(self, text: str, is_script: bool = False) -> str:
        """A script keeps what only its shell can read, such as `$1` and `${name%.txt}`."""

        def value_of(match: re.Match[str]) -> str:
            if written := match["braced"]:
                value = self._braced(written)
                if value is None and not is_script:
                    raise ValueError(f"Handrail cannot expand {match[0]}")
                return match[0] if value is None else value
            name = match["bare"] or match["windows"]
            # `$ecret` is more likely a password than a variable that someone forgot to set.
            is_meant = not is_script and (name.isupper() or name in self.own or _is_set(name))
            return self._value(name) if is_meant else match[0]

        return _VARIABLE.sub(value_of, with_home(text))

    def _braced(self, written: str) -> str | None:
        name, has_default, default = written.partition(":-")
        match name.split(":", 1):
            case ["workspaceFolder" | "workspaceRoot"]:
                return str(self.folder)
            case ["workspaceFolderBasename"]:
                return self.folder.name
            case ["pathSeparator" | "/"]:
                return os.sep
            case ["userHome"]:
                return with_home("~")
            case ["input", prompt]:
                name = re.sub(r"\W", "_", prompt).upper()
            case ["env", runners]:
                name = runners
            case _ if name in self.own:
                return self._value(name) or default
        if not re.fullmatch(r"\w+", name):
            return None
        return default if has_default and not _is_set(name) else _of_the_runner(name)

    def _value(self, name: str) -> str:
        if name not in self.own:
            return _of_the_runner(name)
        self.used.add(name)
        return self.own[name]

    def add(self, env: dict[str, str]) -> dict[str, str]:
        """`env`, expanded. A value can use the others, and its own name is the runner's."""
        left = dict(env)

        def settle(name: str) -> None:
            if (text := left.pop(name, None)) is None:
                return
            for other in _PLAIN_NAME.findall(text):
                settle(other)
            try:
                self.own[name] = self.expand(text)
            except ValueError as error:
                raise ValueError(f"in {name}, {error}") from None

        for name in env:
            settle(name)
        return {name: self.own[name] for name in env}


def _is_set(name: str) -> bool:
    return bool(os.environ.get(name) or os.environ.get(f"{name}_FILE"))


def _of_the_runner(name: str) -> str:
    return expand_variables(f"${{{name}}}")
