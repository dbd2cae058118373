"""What an operator says of a database that is in doubt, and an admin's word that ends the hold."""

from handrail.models import AuditEvent
from handrail.models.events import MAX_EVENT_BYTES
from handrail_review.audit import storage as audit
from handrail_review.audit.records import SYSTEM, record, user
from handrail_review.deliveries.addresses import AddressBook
from handrail_review.people.commands import end_delegations
from handrail_review.person import decider
from handrail_review.restores import storage
from handrail_review.restores.restoring import use_up
from handrail_review.reviews.announcer import Announcer
from handrail_review.reviews.change import change_of
from handrail_review.reviews.commands.grants import revoke_given_by
from handrail_review.reviews.storage.changes import STATEMENTS, writes_of
from handrail_review.schema import continuity
from handrail_review.slack.commands.links import end_all_links
from handrail_service.identity.callers import Caller
from handrail_service.storage.database import Database
from handrail_service.storage.writer import Writer

_BATCH = 200


async def note_move(database: Database) -> None:
    async with Writer(database, STATEMENTS).transaction() as (transaction, writes):
        await continuity.vouch(transaction)
        now = await transaction.now()
        writes += audit.append(
            [record(AuditEvent.DATABASE_MOVED, actor=SYSTEM, at=now, details={})]
        )


async def recover(database: Database) -> dict[str, int]:
    """Take back all that may have been used since the backup, and count it."""
    writer = Writer(database, STATEMENTS)
    await continuity.hold(database)
    approvals = await _use_up_approvals(database, writer)
    async with writer.transaction() as (transaction, writes):
        grants = await revoke_given_by(transaction, None, None)
        waiting = await storage.flag_waiting(transaction)
        # People end these themselves, so no admin could know which to end again.
        delegations = await end_delegations(transaction, None, None)
        links = await end_all_links(transaction)
        writes += [*delegations, *links, *grants]
        counts = {"approvals": approvals, "grants": len(grants), "waiting": waiting}
        counts |= {"delegations": len(delegations), "slack_links": len(links)}
        restored = record(
            AuditEvent.RESTORED, actor=SYSTEM, at=await transaction.now(), details=counts
        )
        writes += audit.append([restored])
        await continuity.vouch(transaction)
    return counts


async def _use_up_approvals(database: Database, writer: Writer) -> int:
    # Only browsers are told of an outcome, so no addresses are needed.
    announcer = Announcer(AddressBook(), "", 0, MAX_EVENT_BYTES)
    count = position = 0
    while unclaimed := await storage.unclaimed_approvals(database, position, _BATCH):
        for review in unclaimed.values():
            use_up(review)
        changes = [change_of(review, announcer) for review in unclaimed.values()]
        await writer.commit(write for change in changes for write in writes_of(change))
        count, position = count + sum(bool(change.records) for change in changes), max(unclaimed)
    return count


async def confirm(writer: Writer, caller: Caller) -> None:
    """Confirming twice is harmless."""
    admin = user(decider(caller, "Confirming a restore").user_id)
    async with writer.transaction() as (transaction, writes):
        if await continuity.confirm(transaction, now := await transaction.now()):
            confirmed = record(AuditEvent.RESTORE_CONFIRMED, actor=admin, at=now, details={})
            writes += audit.append([confirmed])
