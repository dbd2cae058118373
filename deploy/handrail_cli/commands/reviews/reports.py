"""`handrail reviews export` and `handrail reviews stats`."""

from functools import partial
from pathlib import Path
from typing import BinaryIO, get_args

import click

from handrail import jsontext
from handrail.models import Resolution
from handrail_cli.client import PAGE_SIZE, REPORT_TIMEOUT, Client, pages
from handrail_cli.commands.reviews.filters import filter_options
from handrail_cli.terminal import options
from handrail_cli.terminal.callers import acting_as
from handrail_cli.terminal.files import output_option, showing_progress, writing
from handrail_cli.terminal.output import print_json, print_table
from handrail_cli.terminal.words import counted
from handrail_review.reports.spreadsheet import Separator
from handrail_review.reports.statistics import Figures, Grouping, Statistics
from handrail_service.printable import printable

_UNITS = (("d", 86400), ("h", 3600), ("min", 60))


async def _copy_csv(client: Client, file: BinaryIO, **query: str) -> int:
    """Returns how many reviews it held."""
    rows, is_quoted = -1, False
    async with client.download("/api/review/export.csv", **query) as (chunks, total):
        with showing_progress(file, total) as show:
            async for chunk in chunks:
                file.write(chunk)
                # A line break ends a row only outside quotes.
                parts = chunk.split(b'"')
                rows += b"".join(parts[is_quoted::2]).count(b"\n")
                is_quoted ^= len(parts) % 2 == 0
                show(rows)
    return rows


async def _copy_json(client: Client, file: BinaryIO, filters: dict[str, str]) -> int:
    """Each review is written as the service sent it, without the cost of a model."""
    count, query = 0, {**filters, "limit": PAGE_SIZE}
    with showing_progress(file, None) as show:
        while True:
            page = await client.ask("GET", "/api/review/items", timeout=REPORT_TIMEOUT, **query)
            lines = (printable(jsontext.dumps(review).decode()) for review in page["items"])
            file.write("".join(f"{line}\n" for line in lines).encode())
            show(count := count + len(page["items"]))
            if page["next_cursor"] is None:
                return count
            query["cursor"] = page["next_cursor"]


@click.command()
@output_option
@click.option(
    "--separator",
    type=options.one_of(get_args(Separator)),
    default="comma",
    show_default=True,
    help="Excel expects a semicolon where numbers have a decimal comma.",
)
@click.option("--json", "as_json", is_flag=True, help="Write whole reviews as JSON Lines instead.")
@filter_options
@acting_as("admin by default", key="last")
async def export(
    token: str,
    filters: dict[str, str],
    zone: str,
    output: Path | None,
    separator: str,
    as_json: bool,
) -> None:
    """Write reviews as CSV for a spreadsheet, newest first."""
    async with Client(token=token) as client:
        with writing(output) as file:
            if as_json:
                count = await _copy_json(client, file, filters)
            else:
                count = await _copy_csv(client, file, **filters, tz=zone, separator=separator)
    click.echo(f"Exported {counted(count, 'review', 'reviews')}.", err=True)


@click.command()
@click.option(
    "--by",
    type=options.one_of(get_args(Grouping)),
    default="policy",
    show_default=True,
    help="What to group by.",
)
@filter_options
@acting_as("admin by default", key="last")
@options.as_json
async def stats(token: str, filters: dict[str, str], zone: str, by: str, as_json: bool) -> None:
    """Count how reviews ended, how many were edited, and how long they waited."""
    query = {**filters, "by": by, "tz": zone, "limit": 1000}
    async with Client(token=token) as client:
        read = partial(
            client.page, Statistics, "/api/review/stats", timeout=REPORT_TIMEOUT, **query
        )
        found, *later = [page async for page in pages(read)]
    found.items += [group for page in later for group in page.items]
    found.next_cursor = None
    if as_json:
        print_json(found)
        return
    headers = [f"day ({zone})" if by == "day" else by, "reviews", "approved", "rejected"]
    headers += ["expired", "withdrawn", "waiting", "edited", "median wait", "95% within"]
    rows = [[_name(group), *_cells(group)] for group in found.items]
    total = [["(all)", *_cells(found.total)]] if found.total.count else []
    print_table(headers, rows + total, "No reviews found.")


def _name(group: Figures) -> str:
    return f"{group.key} ({group.name})" if group.name else group.key or "(none)"


def _cells(group: Figures) -> list[object]:
    lapsed = [group.resolutions[each] for each in (Resolution.EXPIRED, Resolution.CANCELLED)]
    counts = [group.count, group.approved, group.rejected - sum(lapsed), *lapsed, group.waiting]
    share = "-" if group.edited_share is None else f"{group.edited_share:.1%}"
    return [*counts, share, _duration(group.median_wait), _duration(group.p95_wait)]


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    unit, length = next(((unit, length) for unit, length in _UNITS if seconds >= length), ("s", 1))
    return f"{seconds / length:.1f} {unit}"
