"""Starting other people's code so that it cannot read our secrets, or outlive us."""

import os
import sys
from collections.abc import Sequence
from functools import cache

import structlog

from handrail_service.process import keeper
from handrail_service.process.keeper import END

__all__ = ["END", "confined"]

log = structlog.get_logger()


def confined(command: Sequence[str]) -> list[str]:
    """What to start in the command's place. Kill it with `END`; it passes SIGTERM on."""
    _make_up_for_landlock()
    return [sys.executable, "-I", "-S", keeper.__file__, str(os.getpid()), *command]


@cache
def _make_up_for_landlock() -> None:
    if not keeper.has_landlock():
        keeper.set_readable(False)
        effect = "tools may be able to read the environment of this user's other processes"
        log.warning("no_landlock", needs="Linux 5.19 with Landlock", effect=effect)
