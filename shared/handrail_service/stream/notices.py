"""Notices of erasure, which a marker carries to every gateway that reads the stream after it."""

import hashlib
from collections.abc import Iterable
from typing import Self

import msgspec

FRESH_SECONDS = 0.5
"""A gateway replays only if it has read all that the stream held this long ago.

So once a notice has been in the stream for this long, every gateway heeds it or replays nothing.
"""


def fingerprint(id: str) -> str:
    """Enough to recognise an id in an event, without writing it to the stream again."""
    return hashlib.blake2b(id.encode(), digest_size=16).hexdigest()


class Notice(msgspec.Struct, frozen=True, omit_defaults=True):
    """What was erased, as fingerprints.

    With `user`, all of that user's. With `step`, that step of any user's. With both, one review's
    step. With neither, the `runs`.
    """

    user: str | None
    step: str | None
    asked_at: float
    runs: tuple[tuple[str, str], ...] = ()
    """Each is a user and a run."""

    @classmethod
    def of(cls, user_id: str | None, node_exec_id: str | None, asked_at: float) -> Self:
        return cls(
            user_id and fingerprint(user_id), node_exec_id and fingerprint(node_exec_id), asked_at
        )

    @classmethod
    def of_runs(cls, runs: Iterable[tuple[str, str]], asked_at: float) -> Self:
        named = tuple((fingerprint(user_id), fingerprint(run_id)) for user_id, run_id in runs)
        return cls(None, None, asked_at, named)
