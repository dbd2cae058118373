"""Noticing that a file of a worker's has been saved, for `handrail dev`."""

import time
from contextlib import suppress
from pathlib import Path

# An editor may empty a file, or move it away, before it writes the new one.
SECONDS_TO_SETTLE = 0.3


class Saves:
    def __init__(self, is_on: bool) -> None:
        self._is_on = is_on
        self._files: set[str] = set()
        self._began_at = 0.0

    def begin(self) -> None:
        """A worker is about to read its files."""
        self._began_at = time.time()

    def watch(self, files: list[str]) -> None:
        if self._is_on:
            self._files.update(files)

    def any(self) -> bool:
        changed_at = max(map(_changed_at, self._files), default=0)
        return self._began_at < changed_at < time.time() - SECONDS_TO_SETTLE


def _changed_at(file: str) -> float:
    with suppress(OSError):
        return Path(file).stat().st_ctime
    return 0
