"""Having the services reload the file whenever it is saved."""

import os
import signal
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from handrail.environment import split_list
from handrail.errors import ConfigurationError
from handrail_cli.stack.service import Service
from handrail_cli.terminal.output import say
from handrail_review.policy_changes.jobs import check_with_tools, read_rules
from handrail_review.tool_link import ToolLink
from handrail_service.configuration.file import MAX_BYTES, ConfigFile
from handrail_tools.policies.rules import Rules

# An editor may empty the file, or move it away, before it writes the new one.
LOOKS_TO_SETTLE = 2
LOOKS_TO_SETTLE_IF_BLANK = 12


class Saves:
    """Compares what the path holds, since editors differ in all else that they do to a file."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._told = self._seen = self._content()
        self._looks = 0
        self._first = ConfigFile()
        with suppress(ConfigurationError):
            self._first = ConfigFile.read(path)

    def is_saved(self) -> bool:
        """Take a look. True once for each change, when the file has come to rest."""
        content = self._content()
        self._seen, self._looks = content, self._looks + 1 if content == self._seen else 0
        needed = LOOKS_TO_SETTLE if content else LOOKS_TO_SETTLE_IF_BLANK
        if content == self._told or self._looks < needed:
            return False
        self._told = content
        return True

    async def tell(self, services: Sequence[Service]) -> None:
        runner = next(service for service in services if service.name == "tools")
        key = split_list(runner.environment["HANDRAIL_SERVICE_KEY"])[0]
        try:
            config = ConfigFile.read(self._path)
            policies, _ = read_rules(config)
            Rules.read(config)
            async with ToolLink(runner.url, key, retry_for=0) as link:
                await check_with_tools(config.path, policies, link)
        except ConfigurationError as error:
            # The review service refuses it too, in its log and metric. A runner might not.
            readers, words = {"review"}, f"The policies stay as they were. {error}"
        else:
            readers, words = {"review", "tools"}, f"Reloading the policies in {self._path}"
            if keys := config.needs_restart_after(self._first):
                words += f". The change to `{keys[0]}` needs a restart."
        for service in services:
            if service.name in readers:
                os.kill(service.child.pid, signal.SIGHUP)
        say(words, err=True)

    def _content(self) -> bytes | None:
        with suppress(OSError), self._path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
        return None
