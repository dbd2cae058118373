"""A press of a button, as the ordinary vote of whoever linked that Slack account."""

from dataclasses import dataclass
from datetime import timedelta

from handrail.errors import ApiError, HandrailError
from handrail.models import ActionItem
from handrail_review.deliveries.storage import rewrite_in_slack
from handrail_review.reviews.commands.votes import Votes
from handrail_review.reviews.views import show
from handrail_review.reviews.wording import inert
from handrail_review.slack import storage
from handrail_review.slack.blocks import Action, Shown, shown_of
from handrail_service.identity.callers import Caller, Kind
from handrail_service.storage.database import Database
from handrail_service.storage.writer import again_on_conflict

GROUPS_ARE_FRESH = timedelta(days=7)

NOT_LINKED = "This Slack account is not linked. Get a code in Handrail's inbox, and send it to me."
NOT_FRESH = "Handrail has not seen your groups for 7 days. Open the inbox, and then press again."
NOT_HERE = "This review can be decided only in the inbox."
NOT_YOURS = "You may not decide this review."
CHANGED = "The review has changed since that message. Read it again before you approve."


class NotCounted(HandrailError):
    """Its text is for the person who pressed."""


@dataclass(frozen=True)
class Presses:
    database: Database
    votes: Votes

    async def vote(
        self, slack_user: str, action: Action, shown: Shown, note: str | None = None
    ) -> None:
        """A repeat is harmless, as that of any vote is."""
        caller = await self.voter(slack_user)
        try:
            await self._cast(caller, action, shown, note)
        finally:
            await rewrite_in_slack(self.database, [shown.id], "pressed", caller.user_id)

    async def voter(self, slack_user: str) -> Caller:
        """Never an admin: roles are not remembered."""
        if not (found := await storage.voter(self.database, slack_user, GROUPS_ARE_FRESH)):
            raise NotCounted(NOT_LINKED)
        person, is_fresh = found
        if not is_fresh:
            raise NotCounted(NOT_FRESH)
        return Caller(Kind.MEMBER, person.user_id, person.groups, may_decide=True, name=person.name)

    async def _cast(self, caller: Caller, action: Action, shown: Shown, note: str | None) -> None:
        item = ActionItem(
            node_exec_id=shown.id,
            digest=shown.digest,
            approved=action == "approve",
            revise=action == "send_back",
            message=note,
        )
        try:
            store = self.votes.store
            reader = await store.as_deputy(caller)
            (review,) = await again_on_conflict(store.load_for)(reader, [shown.id])
            if not review.terms.decide_in_slack:
                raise NotCounted(NOT_HERE)
            if item.approved and review.is_waiting and shown_of(show(review)) != shown:
                raise NotCounted(CHANGED)
            await self.votes.cast(caller, [item], via="slack")
        except ApiError as refusal:
            cause = NOT_YOURS if refusal.status in (403, 404) else inert(str(refusal), 400)
            raise NotCounted(cause) from None
