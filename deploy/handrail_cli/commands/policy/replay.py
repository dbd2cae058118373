import json
import sys
from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, closing
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile

import click

from handrail.errors import HandrailError
from handrail_cli.client import REPORT_TIMEOUT, Client, pages
from handrail_cli.commands.policy.explaining import deciders
from handrail_cli.commands.policy.ledger import DiskLedger
from handrail_cli.runner_client import RunnerClient
from handrail_cli.terminal import options
from handrail_cli.terminal.callers import acting_as
from handrail_cli.terminal.output import print_table, say
from handrail_cli.terminal.words import counted, local_time
from handrail_review.policies.reading import read_policies
from handrail_review.policy_changes.past import Handling, PastPage
from handrail_review.policy_changes.replaying import Difference, Replay
from handrail_service.configuration.file import ConfigFile
from handrail_service.internal import past_calls
from handrail_service.internal.past_calls import PastCall, PastCallPage
from handrail_service.printable import printable
from handrail_service.web.moments import read_moment

_BEFORE_ANY_REVIEW = datetime(1970, 1, 1, tzinfo=UTC)
_UNSTORED = "calls that are never stored, such as unreviewed ones of read-only tools"
_UNSTORED_MARKS = f"{_UNSTORED}. A mark that one would have set counts only where it really was set"


def _past_moment(text: str) -> datetime:
    if (moment := read_moment(text, zone=None)) > datetime.now(UTC):
        raise ValueError(f"{text!r} is in the future")
    return max(moment, _BEFORE_ANY_REVIEW)


@click.command()
@click.option(
    "--config",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    required=True,
    help="The draft.",
)
@click.option(
    "--since",
    type=_past_moment,
    metavar="WHEN",
    default="30d",
    show_default=True,
    help="Such as 24h, yesterday or 2026-03-01.",
)
@acting_as("admin")
@options.as_json
async def replay(token: str, config: Path, since: datetime, as_json: bool) -> None:
    """Judge stored reviews and calls by a draft, and print what would have gone differently."""
    draft = read_policies(ConfigFile.read(config))
    kinds: Counter[tuple[str, str]] = Counter()
    gaps = [_UNSTORED_MARKS if draft.marks else _UNSTORED]
    # Lines wait in a file, so that they break neither the progress bar nor, on a failure, the JSON.
    with closing(DiskLedger()) as ledger, TemporaryFile("w+", encoding="utf-8") as lines:
        judge = Replay(draft, since, ledger)
        async for found in _differences(token, judge, gaps):
            if as_json:
                lines.write(f"{',' if kinds else ''}\n{printable(found.model_dump_json())}")
            else:
                lines.write(f"{printable(_line(found))}\n")
            kinds[_in_words(found.was), _in_words(found.would_be)] += 1
        lines.seek(0)
        gaps += [f"{cause}: {count:,}" for cause, count in judge.left_out.items()]
        if as_json:
            head = {"since": since.isoformat(), "judged": judge.judged, "different": kinds.total()}
            head["not_replayed"] = gaps
            click.echo(f'{json.dumps(head).removesuffix("}")}, "items": [', nl=False)
        for line in lines:
            click.echo(line, nl=False)
    if as_json:
        click.echo("]}")
    else:
        _summarise(kinds, judge.judged, since)
        for gap in gaps:
            say(f"Not replayed: {gap}")


async def _differences(token: str, judge: Replay, gaps: list[str]) -> AsyncIterator[Difference]:
    """Reviews and calls each come oldest first, and are judged in the order of both."""
    since = judge.reaches_back_to.isoformat()
    async with Client(token=token) as client, aclosing(_calls(token, since, gaps)) as calls:
        past = pages(partial(client.page, PastPage, "/api/policies/replay", since=since))
        page, call = await anext(past, None), await anext(calls, None)
        assert page
        if page.erased:
            judge.left_out["reviews that are erased"] = page.erased
        with click.progressbar(
            length=page.count or 0, label="Replaying", show_pos=True, file=sys.stderr
        ) as bar:
            while page:
                for review in page.items:
                    while call and call.created_at <= review.created_at:
                        if found := judge.take_call(call):
                            yield found
                        call = await anext(calls, None)
                    if found := judge.take(review):
                        yield found
                bar.update(len(page.items))
                page = await anext(past, None)
        while call:
            if found := judge.take_call(call):
                yield found
            call = await anext(calls, None)


async def _calls(token: str, since: str, gaps: list[str]) -> AsyncGenerator[PastCall]:
    """Those that had no review. A deployment need not have a tool runner."""
    try:
        async with RunnerClient(token=token, retry_for=0) as runner:
            fetch = partial(runner.page, PastCallPage, past_calls.PATH, timeout=REPORT_TIMEOUT)
            async for page in pages(partial(fetch, since=since)):
                for call in page.items:
                    yield call
    except HandrailError as error:
        gaps.append(f"calls that had no review: {error}")


def _line(found: Difference) -> str:
    when = f"{found.created_at.astimezone():%Y-%m-%d %H:%M}"
    totals = "".join(
        f", totals.{name} {'unknown' if value is None else value}"
        for name, value in found.totals.items()
    )
    change = f"{_in_words(found.was)} -> {_in_words(found.would_be)}"
    return f"{when}  {found.node_exec_id}  {found.node_id}  {change}{totals}"


def _in_words(handling: Handling) -> str:
    what = deciders(handling.stages) if handling.action == "review" else handling.action
    return f"{what} ({handling.policy or 'no policy'})"


def _summarise(kinds: Counter[tuple[str, str]], judged: int, since: datetime) -> None:
    if kinds:
        click.echo()
        rows = ((f"{count:,}", *kind) for kind, count in kinds.most_common())
        print_table(["requests", "was", "would be"], rows)
    click.echo(
        f"Of {counted(judged, 'request', 'requests')} since {local_time(since)}, "
        f"{f'{kinds.total():,}' if kinds else 'none'} would have gone differently."
    )
