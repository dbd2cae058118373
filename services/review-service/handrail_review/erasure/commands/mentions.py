"""Searching for a mention: asking, reading how it stands, and one page of the work."""

import uuid
from dataclasses import dataclass
from datetime import timedelta

from handrail.errors import ApiError, Unavailable
from handrail.models import AuditEvent
from handrail.models import erasures as wire
from handrail_review.audit import records
from handrail_review.audit import storage as audit
from handrail_review.erasure.commands.erase import WHILE_WAITING
from handrail_review.erasure.erasure import THE_RECORDER, the_runner
from handrail_review.erasure.mention import CALLS, KEPT_FOR, MAX_RUNNING, Mention, Progress
from handrail_review.erasure.storage import mentions, sources
from handrail_review.erasure.storage import runs as history
from handrail_review.person import decider
from handrail_review.runners import storage as runners
from handrail_review.tool_link import ToolLink
from handrail_service.identity.callers import Caller
from handrail_service.internal.call_erasures import CallsToSearch, Sighting
from handrail_service.mentions.phrase import Phrase
from handrail_service.mentions.scan import Bookmark
from handrail_service.process.background import Alarm
from handrail_service.storage.database import Pool, Queries
from handrail_service.storage.writer import Writer

_ORDER = [CALLS, *sources.SOURCES]


@dataclass(frozen=True)
class Mentions:
    pool: Pool
    writer: Writer
    tools: ToolLink
    is_recording: bool
    searcher: Alarm

    async def begin(self, caller: Caller, request: wire.MentionRequest) -> wire.Mention:
        admin = decider(caller, "Searching for a mention").user_id
        stored = {name: await each.estimate(self.pool) for name, each in sources.SOURCES.items()}
        async with self.writer.transaction() as (transaction, writes):
            if await mentions.count_running(transaction) >= MAX_RUNNING:
                detail = f"{MAX_RUNNING} searches are running already; wait for one to end"
                raise ApiError(409, "too_many", detail)
            mention = Mention(
                id=uuid.uuid4().hex,
                text=request.text,
                created_by=admin,
                created_at=await transaction.now(),
                progress=Progress(stored=stored),
            )
            await mentions.add(transaction, mention)
            asked = records.record(
                AuditEvent.MENTION_SEARCHED,
                actor=records.user(admin),
                at=mention.created_at,
                details={"mention_id": mention.id},
            )
            writes += audit.append([asked])
        self.searcher.ring()
        return mention.shown([], 0, None)

    async def get(self, id: str, cursor: str | None) -> wire.Mention:
        # In this order, so that one that is shown as done has all its runs.
        mention = await existing(self.pool, id)
        page = await mentions.runs(self.pool, id, cursor)
        return mention.shown(page.items, await mentions.count_runs(self.pool, id), page.next_cursor)

    async def advance(self, mention: Mention) -> None:
        """Search one more page. Raises `Conflict` if another replica has taken over."""
        progress = mention.progress
        progress.waiting_for = None
        search = self._search_calls if progress.source == CALLS else self._search_here
        sightings = await search(mention)
        rest: timedelta | None = timedelta()
        if progress.waiting_for:
            rest = WHILE_WAITING
        elif progress.bookmark is None:
            later = _ORDER[_ORDER.index(progress.source) + 1 :]
            progress.source, rest = (later[0], rest) if later else (progress.source, None)
        # A page that a crash loses is read again, so no vote need wait behind its flush.
        async with self.pool.transaction(synchronous_commit="off") as transaction:
            await mentions.save(transaction, mention, sightings, rest)

    async def _search_calls(self, mention: Mention) -> list[Sighting]:
        progress = mention.progress
        question = CallsToSearch.model_validate(
            {"text": mention.text, "bookmark": progress.bookmark}
        )
        try:
            answer = await self.tools.search(question)
        except Unavailable as outage:
            if progress.bookmark or await runners.has_had_contact(self.pool):
                progress.waiting_for = the_runner(outage)
            else:
                progress.found_no_runner = True
            return []
        progress.stored[CALLS], progress.bookmark = answer.stored, answer.bookmark
        progress.searched += answer.searched
        return answer.sightings

    async def _search_here(self, mention: Mention) -> list[Sighting]:
        progress = mention.progress
        assert mention.text
        must_wait = self.is_recording and progress.source in sources.FROM_THE_RECORDER
        if must_wait and not await history.has_passed(self.pool, mention.created_at):
            progress.waiting_for = THE_RECORDER
            return []
        bookmark = Bookmark(*progress.bookmark) if progress.bookmark else None
        source = sources.SOURCES[progress.source]
        scanned = await source.scan(self.pool, Phrase(mention.text), bookmark)
        sightings = await sources.sightings(self.pool, scanned.hits)
        progress.bookmark = scanned.bookmark
        progress.searched += scanned.read
        progress.other_records += len(scanned.hits) - len(sightings)
        return sightings


async def existing(queries: Queries, id: str) -> Mention:
    if mention := await mentions.read(queries, id):
        return mention
    raise ApiError(
        404, "not_found", f"Search not found: {id}. Each is kept for {KEPT_FOR.days} days"
    )
