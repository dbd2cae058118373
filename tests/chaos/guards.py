"""Taking one of the product's guards out of a process as it starts, to see the checker notice."""

import asyncio
import inspect
import os
import traceback
from contextlib import contextmanager
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

from msgspec import structs

from handrail.models import OperationStatus as Status
from handrail_gateway.replay import ReplayWindow
from handrail_gateway.texts import Texts
from handrail_review.agents import keys as key_rules
from handrail_review.agents.storage import stops as stop_rows
from handrail_review.policies.policies import Policies
from handrail_review.policies.spans import Calendar
from handrail_review.resumes import commands as resume_commands
from handrail_review.reviews import counting
from handrail_review.reviews.review import Review
from handrail_review.reviews.storage.store import ReviewStore
from handrail_review.runs.storage import writing
from handrail_review.slack.commands.presses import Presses
from handrail_service.identity.callers import Caller, Kind
from handrail_service.process import concealment
from handrail_service.storage import migrations
from handrail_tools.connections import storage as account_rows
from handrail_tools.erasure import storage as call_erasing
from handrail_tools.operations.operation import Operation
from handrail_tools.operations.versions import Identity
from handrail_tools.python_tools.workers import Home
from handrail_tools.reviews.commands.marks import Marker
from tests.chaos.hurry import hurry

BROKEN = "broken-guard.txt"


def at_most_once():
    """A call that a crash interrupted runs again."""
    _wrap(
        Operation,
        "recover",
        lambda real, call, *a: real(structs.replace(call, idempotent=True), *a),
    )


def unknown():
    """A tool that raised after its effect is recorded as failed."""

    def finish(real, *arguments):
        call = real(*arguments)
        return (
            structs.replace(call, status=Status.FAILED) if call.status is Status.UNKNOWN else call
        )

    _wrap(Operation, "finish", finish)


def edits():
    """The agent's arguments run, and not the reviewer's."""

    def approve(real, call, review):
        return real(call, review.model_copy(update={"payload": review.original_payload}))

    _wrap(Operation, "approve", approve)


def quorum():
    """One approval is enough where two people must agree."""
    _need_one_approval(lambda terms: not terms.stages)


def stages():
    """The first stage is enough."""
    _need_one_approval(lambda terms: terms.stages)


def commit():
    """A rejection is acknowledged without being stored."""

    async def save(real, store, *reviews):
        await real(store, *(r for r in reviews if all(vote.approved for vote in r.votes)))

    _wrap(ReviewStore, "save", save)


def replay():
    """A browser that resumes is told `recovered`, and gets live events only."""
    _wrap(ReplayWindow, "since", lambda *_: ([], None))


def keys():
    """A revoked key goes on working."""
    _wrap(key_rules, "in_force", lambda _, key, *__: key)


def stops():
    """A stop is stored, and covers nothing."""
    _wrap(stop_rows, "add", lambda real, stop: real(stop.model_copy(update={"agent": "nobody"})))


def totals():
    """Each request is judged as if it were its account's first."""
    _wrap(Policies, "tally", lambda real, policies, own, _: real(policies, own, {}))
    _wrap(counting, "stands_with", lambda *_: True)


def history():
    """The recorder leaves out each run's second step."""

    def save_steps(real, queries, steps):
        return real(queries, [step for step in steps if step.latest.node_exec_id != "1"])

    _wrap(writing, "save_steps", save_steps)


def erasure():
    """An erasure leaves the tool runner's copy."""
    _wrap(call_erasing, "erase", lambda real, queries, _, batch: real(queries, [], batch))


def upgrade():
    """A migration loses the votes of reviews that have ended."""

    def migrate(real, connection, package):
        real(connection, package)
        if package == "handrail_review":
            lose = "UPDATE handrail_review.reviews SET votes = '[]' WHERE status <> 'WAITING'"
            connection.exec_driver_sql(lose)

    _wrap(migrations, "_upgrade", migrate)


def workers():
    """A crash takes every worker of its runner with it."""

    def replace(real, home):
        for other in home._everyone if home.entry == "fragile.py" else ():
            other.worker.hang_up("had a neighbour that crashed")
        return real(home)

    _wrap(Home, "_replace", replace)


def deploys():
    """A stored call runs on whatever has its tool's name."""
    _wrap(Identity, "runs_on", lambda *_: True)


def text():
    """A new subscription does not get the text so far."""
    _wrap(Texts, "of", lambda *_: ())


def resumes():
    """A key takes every agent's messages."""
    _wrap(resume_commands, "_agent_of", lambda *_: None)


def leases():
    """A message that was taken does not come back."""
    patch.object(resume_commands, "LEASE", timedelta(days=1)).start()


def marks():
    """A read is dispatched, and its mark is not stored."""
    _wrap(Marker, "_marks_of", lambda *_: ())


def days():
    """A day is the last 24 hours."""
    _wrap(Calendar, "start", lambda _, span, now: now - timedelta(days=1))
    _wrap(Calendar, "end", lambda _, span, approved_at: approved_at + timedelta(days=1))


def slack():
    """Whoever presses is taken for someone on call, linked or not."""

    async def voter(_, presses, slack_user):
        return Caller(Kind.MEMBER, slack_user, frozenset(["on-call"]), may_decide=True)

    _wrap(Presses, "voter", voter)


def tokens():
    """What a tool says of its token is passed on."""
    _wrap(concealment, "without", lambda _, __, value: value)


def refresh():
    """Each runner uses a refresh token as soon as it needs one."""

    async def lease(*_):
        return True

    _wrap(account_rows, "lease", lease)


GUARDS = {
    "at-most-once": at_most_once,
    "unknown": unknown,
    "edits": edits,
    "quorum": quorum,
    "commit": commit,
    "replay": replay,
    **{guard.__name__: guard for guard in (keys, stops, totals, stages, history, erasure, upgrade)},
    **{guard.__name__: guard for guard in (workers, deploys, text, resumes, leases, marks, days)},
    **{guard.__name__: guard for guard in (slack, tokens, refresh)},
}


def prepare(folder, names):
    """For each process of a service, as it starts."""
    hurry(folder)
    for name in names:
        GUARDS[name]()


async def fail_if_broken(folder):
    """Otherwise a service would keep retrying, and the run would wait for it."""
    while not (folder / BROKEN).exists():  # noqa: ASYNC110
        await asyncio.sleep(0.5)
    raise AssertionError(f"A guard no longer fits the code:\n{(folder / BROKEN).read_text()}")


def _need_one_approval(applies):
    def place_under(real, review, terms):
        real(review, terms.model_copy(update={"quorum": 1}) if applies(terms) else terms)

    _wrap(Review, "place_under", place_under)


def _wrap(owner, name, wrapper):
    real = getattr(owner, name)

    async def awaited(work):
        with _noting_a_misfit():
            return await work

    def wrapped(*arguments, **named):
        with _noting_a_misfit():
            result = wrapper(real, *arguments, **named)
        return awaited(result) if inspect.iscoroutine(result) else result

    patch.object(owner, name, wrapped).start()


@contextmanager
def _noting_a_misfit():
    try:
        yield
    except (AttributeError, TypeError):
        Path(os.environ["CHAOS_FOLDER"], BROKEN).write_text(traceback.format_exc())
        raise
