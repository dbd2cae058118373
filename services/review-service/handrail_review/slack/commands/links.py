"""Linking a Slack account. The inbox gives a code, and whoever sends it to the bot is its owner."""

from dataclasses import dataclass
from urllib.parse import quote

from handrail.errors import ApiError
from handrail.models import AuditEvent
from handrail.models.people import SlackCode
from handrail_review.audit import storage as audit
from handrail_review.deliveries.storage import retract_in_slack
from handrail_review.people.commands import unknown_person
from handrail_review.people.records import person_record
from handrail_review.person import decider
from handrail_review.slack import codes, storage
from handrail_service.identity.callers import Caller
from handrail_service.storage.database import Database, Queries
from handrail_service.storage.writer import Write, Writer


@dataclass
class Links:
    database: Database
    writer: Writer
    is_offered: bool
    app_id: str | None = None
    """Slack says it when the socket opens."""

    async def begin(self, caller: Caller) -> SlackCode:
        user_id, code = decider(caller, "Linking Slack").user_id, codes.new_code()
        if not self.is_offered:
            raise ApiError(409, "no_slack", "Slack is not set up: handrail.toml has no [slack]")
        if not (expires_at := await storage.set_code(self.database, user_id, codes.hash_of(code))):
            raise unknown_person()
        url = self.app_id and f"https://slack.com/app_redirect?app={quote(self.app_id, safe='')}"
        return SlackCode(code=code, expires_at=expires_at, url=url)

    async def finish(self, text: str, slack_user: str, channel: str) -> str | None:
        """The user whose code is in `text`, if any. A Slack account stands for one user."""
        found = codes.codes_in(text)
        used = {codes.hash_of(code): codes.hash_of(code, slack_user) for code in found}
        async with self.writer.transaction() as (transaction, writes):
            holder = await storage.holder_of(transaction, [*used, *used.values()])
            if holder and holder["code_hash"] in used:
                user_id, now = holder["user_id"], await transaction.now()
                rivals = await storage.unlink_rivals(transaction, user_id, slack_user)
                writes += await _after_unlinking(transaction, rivals, None)
                used_code = used[holder["code_hash"]]
                await storage.link(transaction, user_id, slack_user, channel, used_code)
                linked = person_record(AuditEvent.SLACK_LINKED, user_id, user_id, now)
                writes += audit.append([linked])
        return holder["user_id"] if holder else None

    async def end(self, caller: Caller) -> None:
        """Unlinking twice is harmless."""
        user_id = decider(caller, "Unlinking Slack").user_id
        async with self.writer.transaction() as (transaction, writes):
            unlinked = await storage.unlink(transaction, user_id)
            writes += await _after_unlinking(transaction, unlinked, user_id)


async def end_all_links(transaction: Queries) -> list[Write]:
    """Gives an audit record for each."""
    return await _after_unlinking(transaction, await storage.unlink_all(transaction), None)


async def _after_unlinking(transaction: Queries, ids: list[str], by: str | None) -> list[Write]:
    await retract_in_slack(transaction, ids)
    now = await transaction.now()
    return audit.append(person_record(AuditEvent.SLACK_UNLINKED, each, by, now) for each in ids)
