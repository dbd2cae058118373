"""Running a benchmark in a folder that is removed afterwards."""

import signal
import tempfile
from argparse import Namespace
from collections.abc import Awaitable, Callable
from pathlib import Path

import uvloop


def run_in_scratch(
    measure: Callable[[Path, Namespace], Awaitable[None]], options: Namespace
) -> None:
    # Being terminated must stop the servers too, as Ctrl-C does.
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))
    with tempfile.TemporaryDirectory(prefix="handrail-bench-") as name:
        folder = Path(name)
        # Run as root, PostgreSQL drops to another account, which must reach its data.
        folder.chmod(0o711)
        uvloop.run(measure(folder, options))
