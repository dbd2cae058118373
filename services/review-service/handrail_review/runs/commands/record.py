"""Recording a batch of the stream."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import filterfalse, islice
from typing import TypeVar

from handrail_review.runs.erased import Erased
from handrail_review.runs.events import Entry
from handrail_review.runs.pauses import settled
from handrail_review.runs.progress import Progress
from handrail_review.runs.runs import Changes, Sight
from handrail_review.runs.storage import lease, pruning, writing
from handrail_review.runs.window import without_repeats
from handrail_service.storage.database import Pool, Queries

# Working on this many holds up requests for about a millisecond.
ROWS_AT_ONCE = 400

T = TypeVar("T")
FindErased = Callable[[Queries, Sequence[Entry]], Awaitable[Erased]]
"""Says, within the recorder's transaction, what erasures cover of some entries."""


@dataclass
class Batch:
    entries: list[Entry] = field(default_factory=list)
    review_ids: set[str] = field(default_factory=set)
    """The reviews that may have changed."""
    size: int = 0


@dataclass(frozen=True)
class History:
    pool: Pool
    retention: timedelta
    find_erased: FindErased

    async def record(self, token: str, next_token: str, batch: Batch, progress: Progress) -> None:
        """Store a batch with the progress that it makes or, raising `Conflict`, nothing."""
        async with self.pool.transaction(**writing.SETTINGS) as transaction:
            state = await lease.advance(transaction, token, next_token, progress)
            sight = Sight(state["now"], self.retention, state["lost_at"], state["pruned_at"])
            latest = {entry.identity: entry.position for entry in batch.entries if entry.identity}
            seen: dict[bytes, int] = {}
            for identities in _in_parts(latest.items()):
                seen |= await writing.renew_identities(transaction, dict(identities))
            reviews = await writing.reviews_of(transaction, batch.review_ids)
            stored = await writing.stored_steps(transaction, batch.review_ids)
            erased = await self.find_erased(transaction, batch.entries)

            fresh = without_repeats(batch.entries, seen)
            fresh = filterfalse(erased.covers, fresh) if erased else fresh
            changes = Changes(sight)
            for entries in _in_parts(settled(fresh, reviews, stored)):
                changes.take(entries)
                # A pause for requests that does not count as idling in the transaction.
                await transaction.fetch("SELECT")

            for steps in _in_parts(changes.steps.values()):
                await writing.save_steps(transaction, steps)
            for runs in _in_parts(changes.runs.items()):
                await writing.save_runs(transaction, dict(runs), sight.since)
            await writing.save_readers(transaction, reviews)
            most = len(batch.entries) + pruning.AT_ONCE
            await pruning.forget_identities(transaction, progress.window.floor, most)


def _in_parts(items: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(items)
    return iter(lambda: list(islice(rest, ROWS_AT_ONCE)), [])
