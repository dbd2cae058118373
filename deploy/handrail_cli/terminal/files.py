"""Writing what a command downloads."""

import itertools
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import click

from handrail.errors import HandrailError

output_option = click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="The file to write, in place of standard output.",
)


@contextmanager
def writing(path: Path | None) -> Iterator[BinaryIO]:
    """A file appears only when it is whole, so a failure leaves an earlier export alone."""
    if path is None or _is_standard_output(path):
        yield sys.stdout.buffer
        return
    try:
        # Neither a pipe, a device nor a link may itself be replaced.
        is_special = path.exists() and not path.is_file()
        with path.open("wb") if is_special else _replacing(path.resolve()) as file:
            yield file
    except OSError as error:
        raise HandrailError(f"Cannot write {path}: {error.strerror}") from None


def _is_standard_output(path: Path) -> bool:
    """/dev/stdout may lead to a file that the shell is appending to."""
    try:
        return path == Path("-") or os.path.samestat(path.stat(), os.fstat(1))
    except OSError:
        return False


@contextmanager
def _replacing(path: Path) -> Iterator[BinaryIO]:
    partial = path.with_name(f"{path.name}.partial")
    try:
        partial.touch(mode=0o600)
        with partial.open("wb") as file:
            yield file
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def showing_progress(output: BinaryIO, total: int | None) -> Iterator[Callable[[int], None]]:
    """Call what it gives with the count so far. Only a terminal that is free for it shows that."""
    with click.progressbar(
        itertools.count() if total is None else range(total),
        label="Exporting",
        show_pos=True,
        file=sys.stderr,
        hidden=output.isatty() or not sys.stderr.isatty(),
    ) as bar:
        yield lambda count: bar.update(max(0, count - bar.pos))
