"""One attempt at posting a direct message, or at bringing one up to date."""

from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

from handrail_review.deliveries.addresses import Reason
from handrail_review.deliveries.jobs.transports import Throttled
from handrail_review.messages.commands.waiting import summary_for
from handrail_review.messages.notice import Notice, Recipient
from handrail_review.messages.storage import asked
from handrail_review.people.storage import slack_messages as stored
from handrail_review.people.storage.slack_messages import Message
from handrail_review.policies.policies import InForce
from handrail_review.reviews.commands.recheck import amounts_today
from handrail_review.reviews.review import Review
from handrail_review.reviews.storage import reviews
from handrail_review.slack import blocks
from handrail_review.slack.blocks import Content
from handrail_review.slack.commands.api import Refused, SlackApi
from handrail_service.storage.database import Database

# Of one person about one review. Each must be kept up to date, so a reminder deletes the oldest.
MOST_KEPT = 3
CLOCK_SLACK = timedelta(minutes=5)
_GONE = ("message_not_found", "channel_not_found")


@dataclass(frozen=True)
class Updater:
    api: SlackApi
    database: Database
    in_force: InForce
    public_url: str

    async def send(self, message_id: str, body: bytes) -> None:
        if message := await self.posted(body.decode()):
            await self.settle(message)
        else:
            # The message has not been posted. A post that is under way updates itself afterwards.
            await stored.note_ended(self.database, body.decode())

    async def close(self) -> None:
        await self.api.close()

    async def posted(self, id: str) -> Message | None:
        """The message, if Slack has it. An attempt that got no answer may have posted it."""
        message = await stored.read(self.database, id)
        if message is None or message.ts:
            return message
        with suppress(Refused):
            since = (message.created_at - CLOCK_SLACK).timestamp()
            for each in await self.api.history(message.channel, since):
                if any(block.get("block_id") == id for block in each.get("blocks", ())):
                    await stored.note_posted(self.database, id, each["ts"])
                    return message._replace(ts=each["ts"])
        return None

    async def content_of(self, review: Review, to: Recipient, reason: Reason) -> Content:
        today = replace(review, amounts=await amounts_today(review, self.in_force.policies))
        return blocks.message_about(today, to.person, self.public_url, reason)

    async def settle(
        self, message: Message, showing: Content | None = None, reason: Reason = "requested"
    ) -> None:
        """Update it until it shows what is stored. Another replica may have written in between."""
        assert message.ts
        access = message.access
        while True:
            (review,) = await reviews.read(self.database, [message.node_exec_id])
            to = await asked.recipient(self.database, self.in_force, message.user_id)
            if not (to and to.slack_channel == message.channel):
                await self.delete(message)  # That account is no longer theirs.
                return
            if to.access != access:
                await stored.note_access(self.database, message.id, access := to.access)
            content = await self.content_of(review, to, reason)
            if content == showing:
                break
            try:
                await self.api.update(message.channel, message.ts, showing := content)
            except Refused:
                await self.delete(message)  # A workspace may forbid edits.
                return
        if review.is_erased:
            await stored.remove(self.database, message.id)
        elif not review.is_waiting:
            await stored.note_ended(self.database, message.id)

    async def delete(self, message: Message) -> None:
        if found := await self.posted(message.id):
            try:
                await self.api.delete(found.channel, found.ts or "")
            except Refused as refusal:
                if refusal.code not in _GONE:
                    raise
        await stored.remove(self.database, message.id)


@dataclass(frozen=True)
class Poster:
    updater: Updater

    async def send(self, message_id: str, body: bytes) -> None:
        notice, updater = Notice.model_validate_json(body), self.updater
        if earlier := await updater.posted(message_id):
            await updater.settle(earlier, reason=notice.reason)
            return
        to = await asked.recipient(updater.database, updater.in_force, notice.user_id)
        if not (to and to.slack_channel and to.channel != "none"):
            await stored.remove(updater.database, message_id)
        elif notice.reason != "summary":
            await self._post(message_id, notice, to, to.slack_channel)
        elif words := await summary_for(updater.database, to.person):
            await updater.api.post(to.slack_channel, blocks.summary(words, updater.public_url))

    async def close(self) -> None:
        await self.updater.close()

    async def _post(self, id: str, notice: Notice, to: Recipient, channel: str) -> None:
        updater, database = self.updater, self.updater.database
        # Stored first, so that whatever becomes of this attempt, an erasure finds the message.
        message = await stored.add(database, id, notice.review_id, notice.user_id, channel)
        (review,) = await reviews.read(database, [notice.review_id])
        if not notice.still_holds(review, to.person):
            await stored.remove(database, id)
            return
        content = await updater.content_of(review, to, notice.reason)
        marked = [content.blocks[0] | {"block_id": id}, *content.blocks[1:]]
        try:
            ts = await updater.api.post(channel, content._replace(blocks=marked))
        except (Refused, Throttled):
            await stored.remove(database, id)
            raise
        await stored.note_posted(database, id, ts)
        await updater.settle(message._replace(ts=ts), content, notice.reason)
        for old in await stored.before(database, message, MOST_KEPT - 1):
            with suppress(Refused):
                await updater.delete(old)
