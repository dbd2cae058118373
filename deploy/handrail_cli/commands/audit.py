import dataclasses
import re
from pathlib import Path
from typing import BinaryIO

import click

from handrail import environment
from handrail.errors import ConfigurationError, InvalidData, Unavailable
from handrail_cli.client import Client
from handrail_cli.terminal import options
from handrail_cli.terminal.callers import acting_as
from handrail_cli.terminal.files import output_option, showing_progress, writing
from handrail_cli.terminal.output import print_json, warn
from handrail_review.audit import keys
from handrail_review.audit.verify import MAX_LINE_BYTES, Unverified, verify

# Holds the whole of an export's last line.
_TAIL_BYTES = 1024
_RECORD = re.compile(rb'\n\{"type":"record","seq":([0-9]+),')


async def _copy_export(client: Client, output: BinaryIO) -> bytes:
    """Returns the export's last line."""
    tail = b""
    async with client.download("/api/review/audit/export") as (chunks, total):
        with showing_progress(output, total) as show:
            async for chunk in chunks:
                output.write(chunk)
                tail = (tail + chunk[-_TAIL_BYTES:])[-_TAIL_BYTES:]
                if seqs := _RECORD.findall(chunk):
                    show(int(seqs[-1]))
    last = tail.removesuffix(b"\n").rpartition(b"\n")[2]
    if not (last.startswith(b'{"type":"end",') and tail.endswith(b"\n")):
        raise Unavailable("The review service", "the export broke off before its end")
    return last


def _anchor(text: str) -> tuple[int, str]:
    if not (found := re.fullmatch(r"([0-9]{1,19}):([0-9a-f]{64})", text.strip())):
        raise ValueError("must be SEQ:HASH, as `verify` and the service's log print it")
    return int(found[1]), found[2]


@click.group("audit")
def command() -> None:
    """Export the audit log, and verify an export."""


@command.command("export")
@output_option
@click.option("--json", is_flag=True, expose_value=False, help="An export is always JSON Lines.")
@acting_as("admin")
async def export(output: Path | None, token: str) -> None:
    """Write all that is committed by now, as JSON Lines. Needs an admin or an auditor."""
    async with Client(token=token) as client:
        with writing(output) as file:
            end = await _copy_export(client, file)
    if b'"signature":null' in end:
        warn(
            "this export is unsigned, and will not verify. "
            "Set HANDRAIL_AUDIT_KEY on the review service; `handrail audit new-key` makes one."
        )


@command.command("verify")
@click.argument("file", type=click.File("rb"))
@click.option(
    "--public-key",
    "public_keys",
    type=keys.PublicKey,
    multiple=True,
    required=True,
    metavar="KEY",
    help="As `handrail audit public-key` prints it; repeat it for keys used earlier.",
)
@click.option(
    "--anchor",
    "anchors",
    type=_anchor,
    multiple=True,
    metavar="SEQ:HASH",
    help="The head of an earlier export, which this one must still hold; repeatable.",
)
@click.option(
    "--max-line-bytes",
    type=click.IntRange(min=1),
    default=MAX_LINE_BYTES,
    show_default=True,
    help="The longest line to read.",
)
@options.as_json
def verify_export(
    file: BinaryIO,
    public_keys: tuple[keys.PublicKey, ...],
    anchors: tuple[tuple[int, str], ...],
    max_line_bytes: int,
    as_json: bool,
) -> None:
    """Check an export, without a server. Exits with 1 and names the first fault, if any."""
    if len(dict(anchors)) < len(set(anchors)):
        raise click.UsageError("Two anchors give different hashes for one record")
    try:
        result = verify(file, public_keys, dict(anchors), max_line_bytes)
    except Unverified as fault:
        if as_json:
            found = {"problem": str(fault), "line": fault.line, "record": fault.record}
            print_json({"verified": False, **found})
        raise
    if as_json:
        print_json({"verified": True, **dataclasses.asdict(result)})
    else:
        click.echo(f"Verified {result.records:,} records, exported at {result.exported_at}")
        if result.erased:
            click.echo(f"The content of {result.erased:,} of them is erased, as the log records")
        click.echo(f"Head: {result.head}")


@command.command("new-key")
def new_key() -> None:
    """Print a new secret for HANDRAIL_AUDIT_KEY."""
    click.echo(keys.new_key())


@command.command("public-key")
def public_key() -> None:
    """Print the public half of HANDRAIL_AUDIT_KEY, for auditors."""
    try:
        click.echo(keys.SigningKey(environment.require("HANDRAIL_AUDIT_KEY")).public)
    except InvalidData as error:
        raise ConfigurationError(f"HANDRAIL_AUDIT_KEY {error}") from None
