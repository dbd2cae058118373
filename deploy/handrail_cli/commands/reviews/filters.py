"""The options that choose reviews, which `reviews list`, `export` and `stats` share."""

import functools
import os
from collections.abc import Callable
from contextlib import suppress
from datetime import tzinfo
from pathlib import Path
from typing import Any, TypeVar

import click

from handrail.models import Resolution, ReviewStatus
from handrail_cli.terminal import options
from handrail_service.web.moments import read_moment
from handrail_service.zones import read_zone

T = TypeVar("T")


_OUTCOMES = ("dispatched", "succeeded", "failed", "cancelled", "unknown", "none")
_OPTIONS = {
    "q": click.option("--search", "q", metavar="WORDS", help="Only those with all these words."),
    "since": click.option(
        "--since",
        metavar="WHEN",
        help="Only those requested since, such as 2026-03-01, 2026-Q1 or 7d.",
    ),
    "until": click.option(
        "--until", metavar="WHEN", help="Only those requested up to; a day is included."
    ),
    "agent": options.agent,
    "policy": click.option("--policy", metavar="NAME", help="Only those under this policy."),
    "decided_by": click.option("--decided-by", metavar="USER", help="Only those they voted on."),
    "node_id": click.option("--node", "node_id", metavar="NODE", help="Only this node's."),
    "user_id": click.option("--owner", "user_id", metavar="USER", help="Only this user's."),
    "status": click.option(
        "--status",
        type=options.one_of(ReviewStatus),
        help="Only those with this status.",
    ),
    "resolution": click.option(
        "--resolution",
        type=options.one_of(Resolution),
        help="Only those that ended so.",
    ),
    "vote": click.option(
        "--vote",
        type=options.one_of(["approved", "rejected"]),
        help="Only those with such a vote; with --decided-by, that person's.",
    ),
    "outcome": click.option(
        "--outcome",
        type=options.one_of(_OUTCOMES),
        help="Only those whose action has this outcome.",
    ),
    "edited": click.option(
        "--edited", flag_value="true", default=None, help="Only those that were edited."
    ),
    "kind": click.option(
        "--kind", type=options.one_of(["approval", "question"]), help="Only those of this kind."
    ),
    "grant_id": click.option(
        "--grant", "grant_id", metavar="ID", help="Only those that this standing approval approved."
    ),
}
_zone_option = click.option(
    "--tz",
    type=read_zone,
    metavar="ZONE",
    help="The zone of dates, such as Europe/Paris; by default this machine's.",
)


def filter_options(function: Callable[..., T]) -> Callable[..., T]:
    """Give the command `filters`, as the service takes them, and the name of a `zone`."""

    @functools.wraps(function)
    def call(tz: tzinfo | None, **others: Any) -> T:
        filters = {name: value for name in _OPTIONS if (value := others.pop(name)) is not None}
        for name in filters.keys() & {"since", "until"}:
            try:
                moment = read_moment(filters[name], is_end=name == "until", zone=tz)
            except ValueError as error:
                raise click.BadParameter(str(error), param_hint=f"'--{name}'") from None
            filters[name] = moment.isoformat()
        return function(filters=filters, zone=str(tz or _own_zone()), **others)

    command = _zone_option(call)
    for option in reversed(_OPTIONS.values()):
        command = option(command)
    return command


def _own_zone() -> str:
    """Python knows this machine's offset, but not its zone's name."""
    named = os.environ.get("TZ") or str(Path("/etc/localtime").resolve())
    with suppress(ValueError):
        return str(read_zone(named.removeprefix(":").rpartition("zoneinfo/")[2]))
    return "UTC"
