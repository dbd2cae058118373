"""A refund that two people approve in Slack. Each has new people, whom no flood limit holds up."""

import asyncio
import importlib
import itertools
import json
import site
from contextlib import suppress
from functools import partial

from starlette.websockets import WebSocketDisconnect

from tests.chaos.calls import UsersCall
from tests.chaos.cast import TWO_REVIEWERS_ABOVE
from tests.chaos.client import rest
from tests.harness import ROOT

site.addsitedir(str(ROOT / "services/review-service/tests"))
stand_in = importlib.import_module("slack_stand_in")

FIRST_NUMBER = 2_000_000
# Slack allows 50 updates a minute.
SECONDS_BETWEEN = 8
SECONDS_TO_PRESS_AGAIN = 4
COUNTED = ("Your vote is counted", "Approved")
_UNANSWERED = (AssertionError, RuntimeError, TimeoutError, WebSocketDisconnect)


async def keep_pressing(client, slack, seed, enough):
    for number in itertools.count(FIRST_NUMBER):
        await SlackRefund(client, number, seed, slack).run()
        if await rest(SECONDS_BETWEEN, enough):
            return


class SlackRefund(UsersCall):
    tool = "refund"

    def __init__(self, client, number, seed, slack):
        super().__init__(client, number, seed)
        self.slack, self.people = slack, [f"{name}-{number}" for name in ("first", "second")]
        amount, self.edit = self.chance.sample(range(TWO_REVIEWERS_ABOVE + 1, 701), 2)
        self.arguments = {"order": self.order, "amount": amount, "currency": "CHF"}
        self.is_edited = number % 2 == 0

    async def run(self):
        await asyncio.gather(*map(self._link, self.people))
        await super().run()
        for person in self.people:
            while self._offers_to(person):  # noqa: ASYNC110
                await asyncio.sleep(0.2)
            gone = await self.client.send(f"/people/{person}", self.client.admin, method="DELETE")
            self.client.expect(gone, 204, 404)

    async def review(self, id):
        first, second = self.people
        stale = await self._approve(id, first, after=["stranger"])
        if self.is_edited and stale:
            await self.vote(id, second, amount=self.edit)
            await self._press(first, *stale)
        await self._approve(id, first if self.is_edited else second)

    async def _link(self, person):
        token, send = self.token_of(person), self.client.send
        while not (await send("/people/self", token, method="PUT")).json()["slack_linked"]:
            code = (await send("/slack/link", token, {})).json()["code"]
            with suppress(*_UNANSWERED):
                await self.slack.say(person, code)

    async def _approve(self, id, person, after=()):
        """Press until the vote counts, as a person would. Returns what was last pressed."""
        pressed, token = None, self.token_of(person)
        while (review := await self.read(id, token)) and review["status"] == "WAITING":
            if person in [vote["user_id"] for vote in review["votes"]]:
                break
            if not (offers := self._offers_to(person)):
                await asyncio.sleep(0.3)
                continue
            message, pressed = (
                offers[-1],
                (_button_of(offers[-1]), stand_in.boxes_of(offers[-1])[0]),
            )
            for each in (*after, person):
                await self._press(each, *pressed)
            await rest(SECONDS_TO_PRESS_AGAIN, partial(_has_changed, message, pressed[0]))
            if stand_in.text_of(message).startswith(COUNTED):
                self.note("shown as counted", order=self.order, voter=person)
        return pressed

    async def _press(self, person, button, payload):
        """Slack hands it to both replicas."""
        if person in self.people:
            digest = json.loads(button["value"])["digest"]
            vote = {"order": self.order, "voter": person, "approved": True, "payload": payload}
            self.note("vote", **vote, pressed=digest)
        with suppress(*_UNANSWERED):
            await self.slack.press(person, button, times=2)

    def _offers_to(self, person):
        return [message for message in self.slack.seen_by(person) if _button_of(message)]


def _button_of(message):
    return stand_in.buttons_of(message).get("Approve")


def _has_changed(message, button):
    return _button_of(message) != button
