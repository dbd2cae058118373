"""Taking one of the product's guards out of a process as it starts, to see the checker notice."""

import os
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from msgspec import structs

HERE = Path(__file__).parent


def at_most_once():
    """A call that a crash interrupted runs again."""
    from handrail_tools.operations.record import Record

    _wrap(
        Record, "recover", lambda real, call, *a: real(structs.replace(call, idempotent=True), *a)
    )


def edits():
    """The agent's arguments run, and not the reviewer's."""
    from handrail_tools.operations.record import Record

    def approve(real, call, review):
        return real(call, review.model_copy(update={"payload": review.original_payload}))

    _wrap(Record, "approve", approve)


def quorum():
    """One approval is enough under any policy."""
    from handrail_review.reviews.review import Review

    _wrap(Review, "place_under", lambda real, review, terms: real(review, replace(terms, quorum=1)))


def commit():
    """A rejection is acknowledged without being stored."""
    from handrail_review.reviews.store import ReviewStore

    async def save(real, store, *reviews):
        await real(store, *(r for r in reviews if all(vote.approved for vote in r.votes)))

    _wrap(ReviewStore, "save", save)


def replay():
    """A browser that resumes is told `recovered`, and gets live events only."""
    from handrail_gateway.replay import ReplayWindow

    _wrap(ReplayWindow, "since", lambda *_: ([], None))


GUARDS = {
    "at-most-once": ("tools", at_most_once),
    "edits": ("tools", edits),
    "quorum": ("review", quorum),
    "commit": ("review", commit),
    "replay": ("gateway", replay),
}


def environment_without(names):
    if not names:
        return {}
    path = os.pathsep.join(map(str, (HERE / "at_start", HERE.parents[1])))
    return {"PYTHONPATH": path, "CHAOS_WITHOUT": " ".join(names)}


def remove(names, command):
    for service, take_out in map(GUARDS.get, names):
        if service in command:
            take_out()


def _wrap(owner, name, wrapper):
    real = getattr(owner, name)
    patch.object(owner, name, lambda *a, **k: wrapper(real, *a, **k)).start()
