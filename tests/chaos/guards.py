"""Taking one of the product's guards out of a process as it starts, to see the checker notice."""

from dataclasses import replace
from unittest.mock import patch

from msgspec import structs

from handrail_gateway.replay import ReplayWindow
from handrail_review.reviews.review import Review
from handrail_review.reviews.store import ReviewStore
from handrail_tools.operations.record import Record


def at_most_once():
    """A call that a crash interrupted runs again."""
    _wrap(
        Record, "recover", lambda real, call, *a: real(structs.replace(call, idempotent=True), *a)
    )


def edits():
    """The agent's arguments run, and not the reviewer's."""

    def approve(real, call, review):
        return real(call, review.model_copy(update={"payload": review.original_payload}))

    _wrap(Record, "approve", approve)


def quorum():
    """One approval is enough under any policy."""
    _wrap(Review, "place_under", lambda real, review, terms: real(review, replace(terms, quorum=1)))


def commit():
    """A rejection is acknowledged without being stored."""

    async def save(real, store, *reviews):
        await real(store, *(r for r in reviews if all(vote.approved for vote in r.votes)))

    _wrap(ReviewStore, "save", save)


def replay():
    """A browser that resumes is told `recovered`, and gets live events only."""
    _wrap(ReplayWindow, "since", lambda *_: ([], None))


GUARDS = {
    "at-most-once": at_most_once,
    "edits": edits,
    "quorum": quorum,
    "commit": commit,
    "replay": replay,
}


def remove(names):
    for name in names:
        GUARDS[name]()


def _wrap(owner, name, wrapper):
    real = getattr(owner, name)
    patch.object(owner, name, lambda *a, **k: wrapper(real, *a, **k)).start()
