"""Writing what a command downloads."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import click

from handrail.errors import HandrailError

output_option = click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="The file to write.  [default: standard output]",
)


@contextmanager
def writing(path: Path | None) -> Iterator[BinaryIO]:
    """A file appears only when it is whole, so a failure leaves an earlier export alone."""
    if path is None or path == Path("-"):
        yield sys.stdout.buffer
        return
    partial = path.with_name(f"{path.name}.partial")
    try:
        try:
            partial.touch(mode=0o600)
            with partial.open("wb") as file:
                yield file
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
    except OSError as error:
        raise HandrailError(f"Cannot write {path}: {error.strerror}") from None
