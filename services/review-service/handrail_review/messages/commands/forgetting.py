"""Forgetting a person, in each feature that knows them."""

from handrail_review.deliveries import storage as deliveries
from handrail_review.messages.storage import paces, queue
from handrail_review.people import commands as people
from handrail_review.reviews.commands.grants import revoke_given_by
from handrail_service.storage.database import Queries
from handrail_service.storage.writer import Write


async def forget(transaction: Queries, user_id: str, admin: str | None) -> list[Write]:
    """Delete a person, their messages, and all that acts in their name. Gives the audit records."""
    revoked = await revoke_given_by(transaction, user_id, admin)
    removed = await people.remove(transaction, user_id, admin)
    await paces.remove(transaction, user_id)
    await queue.drop_for(transaction, user_id)
    await deliveries.retract_in_slack(transaction, [user_id])
    return revoked + removed
