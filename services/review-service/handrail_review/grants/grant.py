"""The bounds of a standing approval."""

import uuid
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from handrail.models import ActionItem, Grant

if TYPE_CHECKING:
    from handrail_review.reviews.review import Review

RUN_GRANT_LIFETIME = timedelta(hours=24)


def grants_for(item: ActionItem, review: "Review", giver: str, now: datetime) -> list[Grant]:
    """The standing approvals that an approval of `review` asks for."""

    def grant(
        lifetime: timedelta,
        run: str | None = None,
        when: str | None = None,
        max_uses: int | None = None,
    ) -> Grant:
        return Grant(
            id=str(uuid.uuid4()),
            user_id=review.user_id,
            graph_id=review.graph_id,
            node_id=review.node_id,
            graph_exec_id=run,
            granted_by=giver,
            node_exec_id=review.node_exec_id,
            policy=review.terms.policy,
            when=when,
            max_uses=max_uses,
            uses=0,
            created_at=now,
            expires_at=now + lifetime,
        )

    made = []
    if item.auto_approve_future:
        made.append(grant(RUN_GRANT_LIFETIME, run=review.graph_exec_id))
    if bounds := item.grant:
        lifetime = timedelta(seconds=bounds.expires_in)
        made.append(grant(lifetime, when=bounds.when, max_uses=bounds.max_uses))
    return made
