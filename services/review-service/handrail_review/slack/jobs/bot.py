"""Answering what people do in Slack: sending a code, pressing a button, submitting a form."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, get_args

import structlog

from handrail.errors import Unavailable
from handrail_review.deliveries.jobs.transports import Throttled, Undelivered
from handrail_review.reviews.wording import inert
from handrail_review.slack import blocks
from handrail_review.slack.blocks import NOTE, Action, Shown
from handrail_review.slack.commands.api import Refused, SlackApi
from handrail_review.slack.commands.links import Links
from handrail_review.slack.commands.presses import NotCounted, Presses

NO_CODE = (
    "That is not a code in force. To link this account, get a code in Handrail's inbox, and send "
    "it to me within ten minutes."
)
IN_DOUBT = "Handrail is not available, so that may not have counted. Try again in a moment."
NO_FORM = "Slack did not open the form. Press Send back again."
LONGEST_WAIT_TO_REPLY = 5.0

Payload = dict[str, Any]
Acknowledge = Callable[[Payload | None], Awaitable[bool]]
"""Tells Slack that its envelope has arrived. False if that had been done already."""

log = structlog.get_logger()


@dataclass(frozen=True)
class Bot:
    api: SlackApi
    links: Links
    presses: Presses
    note_length: int

    async def answer(self, payload: Payload, acknowledge: Acknowledge) -> None:
        match payload:
            case {"event": {"subtype": str()} | {"bot_id": str()}}:
                pass  # Our own messages come back as events, and so do edits.
            case {"event": {"type": "message", "channel_type": "im"} as message}:
                await self._link(message, acknowledge)
            case {"type": "block_actions", "actions": [button, *_]}:
                if button["action_id"] in get_args(Action):
                    await self._press(payload, button, acknowledge)
            case {"type": "view_submission", "view": {"callback_id": "send_back"} as form}:
                await self._send_back(payload["user"]["id"], form, acknowledge)

    async def _link(self, message: Payload, acknowledge: Acknowledge) -> None:
        channel = message["channel"]
        user_id = await self.links.finish(message.get("text") or "", message["user"], channel)
        await acknowledge(None)
        linked = f"This account is linked to {inert(user_id or '')}. Their reviews will come here."
        await self._say(channel, linked if user_id else NO_CODE)

    async def _press(self, payload: Payload, button: Payload, acknowledge: Acknowledge) -> None:
        user, shown = payload["user"]["id"], Shown.model_validate_json(button["value"])
        if button["action_id"] == "send_back":
            refusal = await _refusal_of(self._open_form(user, payload["trigger_id"], shown))
        else:
            refusal = await _refusal_of(self.presses.vote(user, button["action_id"], shown))
        await acknowledge(None)
        if refusal:
            # A user's id stands for their conversation with the bot.
            await self._say(user, refusal)

    async def _open_form(self, user: str, trigger_id: str, shown: Shown) -> None:
        await self.presses.voter(user)
        form = blocks.send_back_form(shown.model_dump_json(), self.note_length)
        try:
            await self.api.open_form(trigger_id, form)
        except Undelivered as error:
            is_a_repeat = isinstance(error, Refused) and error.code == "exchanged_trigger_id"
            if not is_a_repeat:
                raise NotCounted(NO_FORM) from None

    async def _send_back(self, user: str, form: Payload, acknowledge: Acknowledge) -> None:
        shown = Shown.model_validate_json(form["private_metadata"])
        note = (form["state"]["values"][NOTE][NOTE].get("value") or "").strip()
        refusal: str | None = f"Say what to change, in at most {self.note_length} characters."
        if 0 < len(note) <= self.note_length:
            refusal = await _refusal_of(self.presses.vote(user, "send_back", shown, note))
        # An error keeps the form open, and with it the note.
        errors = {"response_action": "errors", "errors": {NOTE: refusal}}
        if refusal and not await acknowledge(errors):
            await self._say(user, refusal)

    async def _say(self, channel: str, text: str) -> None:
        try:
            try:
                await self.api.post(channel, blocks.reply(text))
            except Throttled as limit:  # A conversation takes about one message a second.
                await asyncio.sleep(min(limit.seconds or 1, LONGEST_WAIT_TO_REPLY))
                await self.api.post(channel, blocks.reply(text))
        except Undelivered as error:
            log.warning("slack_reply_lost", cause=str(error))


async def _refusal_of(work: Awaitable[None]) -> str | None:
    try:
        await work
    except NotCounted as refusal:
        return str(refusal)
    except Unavailable:
        return IN_DOUBT
    return None
