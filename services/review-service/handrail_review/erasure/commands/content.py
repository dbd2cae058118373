"""Erasing all that this service holds under some ids, which may be reviews' or calls'."""

from collections.abc import Mapping
from datetime import timedelta

from handrail_review.audit import storage as audit
from handrail_review.deliveries import storage as deliveries
from handrail_review.erasure.erasure import ERASED_AT_ONCE, Erasure
from handrail_review.erasure.storage import amounts, reviews
from handrail_review.erasure.storage import audit as audit_content
from handrail_review.erasure.storage import runs as history
from handrail_review.resumes import storage as resumes
from handrail_review.reviews.grant import revocation
from handrail_review.reviews.storage import grants, search
from handrail_review.runs.storage import pruning
from handrail_service.storage.database import Queries
from handrail_service.storage.writer import Write


async def erase_content(
    transaction: Queries, erasure: Erasure, ids: list[str], windows: Mapping[str, timedelta]
) -> list[Write]:
    """Counts it in the erasure's progress. Returns the audit records, for the same transaction."""
    if not ids:
        return []
    progress = erasure.progress
    await pruning.lock_history(transaction)
    if erasure.node_exec_id and not progress.run:
        run = await reviews.run_of(transaction, erasure.node_exec_id)
        progress.run = run or await history.run_of(transaction, erasure.node_exec_id)

    erased = await reviews.erase(transaction, ids, erasure.id)
    progress.has_tool_reviews |= any(row["is_a_tools"] for row in erased)
    await search.forget(transaction, ids)
    await resumes.erase(transaction, ids)
    await amounts.note(transaction, erased)

    erasure.count_permanent(await audit_content.count_permanent(transaction, ids))
    writes = await audit_content.erase(transaction, ids, erasure.actor, erasure.for_the_record)
    revoked = await grants.erase(transaction, ids)
    writes += audit.append(revocation(grant, erasure.created_by) for grant in revoked)

    erasure.count(
        reviews=sum(row["erased_by"] is None for row in erased),
        steps=await history.drop_steps(transaction, ids),
        deliveries=await deliveries.drop_about(transaction, ids),
    )
    await amounts.forget_past(transaction, windows, ERASED_AT_ONCE)
    return writes
