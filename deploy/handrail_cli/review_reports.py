"""`handrail reviews export` and `handrail reviews stats`."""

import sys
from pathlib import Path
from typing import Any, BinaryIO, get_args

import click
import httpx2

from handrail import jsontext
from handrail.errors import Unavailable, describe
from handrail.models import Resolution
from handrail.rest import REQUEST_TIMEOUT, refusal_in
from handrail.review import ReviewClient
from handrail_cli.files import output_option, writing
from handrail_cli.review_filters import filter_options
from handrail_cli.terminal import (
    caller_options,
    json_option,
    print_json,
    print_table,
    printable,
    run_async,
)
from handrail_review.domain.spreadsheet import Separator
from handrail_review.domain.statistics import Figures, Grouping, Statistics

_PATIENCE = REQUEST_TIMEOUT * 10
_UNITS = (("d", 86400), ("h", 3600), ("min", 60))

_reader_options = caller_options(for_reviews=True, as_admin="by default", key="last")


class _Reports(ReviewClient):
    async def statistics(self, **query: Any) -> Statistics:
        page = await self._request("GET", "/api/review/stats", None, query, _PATIENCE)
        return Statistics.model_validate(page)

    async def copy_csv(self, file: BinaryIO, **query: str) -> int:
        """Returns how many reviews it held."""
        path = "/api/review/export.csv"
        try:
            async with self._http.stream("GET", path, params=query, timeout=_PATIENCE) as response:
                if not response.is_success:
                    await response.aread()
                    raise refusal_in(response)
                return await _copy_rows(response, file)
        except httpx2.TransportError as error:
            cause = f"the export is incomplete: {describe(error)}"
            raise Unavailable(self._service, cause) from None

    async def copy_json(self, file: BinaryIO, **query: str) -> int:
        count, paging = 0, {"limit": 100}
        while True:
            page = await self._request("GET", "/api/review/items", None, query | paging, _PATIENCE)
            lines = (printable(jsontext.dumps(review).decode()) for review in page["items"])
            file.write("".join(f"{line}\n" for line in lines).encode())
            count += len(page["items"])
            if page["next_cursor"] is None:
                return count
            paging["cursor"] = page["next_cursor"]


async def _copy_rows(response: httpx2.Response, file: BinaryIO) -> int:
    expected = int(response.headers.get("x-total-count", 0))
    rows, is_quoted = -1, False
    with click.progressbar(
        length=expected, label="Exporting", show_pos=True, file=sys.stderr, hidden=file.isatty()
    ) as bar:
        async for chunk in response.aiter_bytes():
            file.write(chunk)
            # A line break ends a row only outside quotes.
            parts = chunk.split(b'"')
            rows += b"".join(parts[is_quoted::2]).count(b"\n")
            is_quoted ^= len(parts) % 2 == 0
            bar.update(max(0, rows - bar.pos))
    return rows


@click.command()
@output_option
@click.option(
    "--separator",
    type=click.Choice(get_args(Separator), case_sensitive=False),
    default="comma",
    show_default=True,
    help="Excel expects a semicolon where numbers have a decimal comma.",
)
@click.option("--json", "as_json", is_flag=True, help="Write whole reviews as JSON Lines instead.")
@filter_options
@_reader_options
@run_async
async def export(
    token: str,
    filters: dict[str, str],
    zone: str,
    output: Path | None,
    separator: str,
    as_json: bool,
) -> None:
    """Write reviews as CSV for a spreadsheet, newest first."""
    async with _Reports(token=token) as client:
        with writing(output) as file:
            if as_json:
                count = await client.copy_json(file, **filters)
            else:
                count = await client.copy_csv(file, **filters, tz=zone, separator=separator)
    click.echo(f"Exported {count:,} review{'' if count == 1 else 's'}.", err=True)


@click.command()
@click.option(
    "--by",
    type=click.Choice(get_args(Grouping), case_sensitive=False),
    default="policy",
    show_default=True,
)
@filter_options
@_reader_options
@json_option
@run_async
async def stats(token: str, filters: dict[str, str], zone: str, by: str, as_json: bool) -> None:
    """Count how reviews ended, how many were edited, and how long they waited."""
    query = {**filters, "by": by, "tz": zone, "limit": 1000}
    async with _Reports(token=token) as client:
        found = await client.statistics(**query)
        while found.next_cursor:
            more = await client.statistics(**query, cursor=found.next_cursor)
            found.items, found.next_cursor = found.items + more.items, more.next_cursor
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
