"""One tool call, from asking about it to its record."""

import math
import os
import time
from contextlib import suppress
from datetime import UTC, datetime

from handrail.hook.blocked import Blocked
from handrail.hook.call import Call
from handrail.hook.clients import Client, Json
from handrail.hook.service import Refused, Service
from handrail.hook.settings import MAKE_A_KEY
from handrail.hook.stdout import Stdout

_REQUEST = "/api/review/request"
# Under the 60 s after which proxies cut a silent request.
_SECONDS_A_POLL = 30
_SECONDS_BETWEEN_POLLS = 0.1
# A hook that is killed cannot withdraw its review, so that expires soon after the time-out.
_SECONDS_UNTIL_EXPIRY = 15


class Gate:
    def __init__(
        self, service: Service, client: Client, call: Call, stdout: Stdout, records_inputs: bool
    ) -> None:
        self._service, self._client, self._call = service, client, call
        self._stdout = stdout
        key = service.send("/api/keys/self")
        if key.get("personal") is not True:
            raise Blocked(f"HANDRAIL_KEY is not a personal key. {MAKE_A_KEY}")
        # Each call has an id of its own, so no approval can ever be used for another.
        self._id = key["id_prefix"] + os.urandom(16).hex()
        self._ids = {
            "user_id": key["created_by"],
            "graph_id": client.name,
            "graph_exec_id": call.session,
            "node_id": f"{client.name}.{call.tool}",
            "node_exec_id": self._id,
        }
        # An input may hold a secret, so it stays on the laptop until a policy names its tool.
        self._shown_input = call.input if records_inputs else {}
        self._another_has_claimed = False
        self._started_at = datetime.now(UTC)

    def decide(self, timeout: float) -> Json | None:
        """The answer that lets the call go on, where None leaves it to the client; or `Blocked`."""
        review = self._approval(timeout) if self._has_policy() else None
        if review is None:
            self._show("COMPLETED", "result", f"Left to the permissions of {self._client.title}")
            return None
        answer = self._answer_to(review)
        self._shown_input = review["payload"]
        self._report("dispatched", f"Handed to {self._client.title}", review["digest"])
        # The review is this call's record, so an outage of the broker need not waste an approval.
        with suppress(Blocked):
            self._show("COMPLETED", "result", f"Approved, and handed to {self._client.title}")
        return answer

    def abandon(self, reason: str) -> None:
        """Withdraw the review, or record that its approval was not used."""
        if self._another_has_claimed:
            return
        with suppress(Refused):  # It may never have been stored.
            review = self._service.send(f"/api/review/items/{self._id}/cancel", {})
            if review["status"] == "APPROVED":
                self._report("cancelled", reason)
        self._show("TERMINATED", "error", reason)

    def _has_policy(self) -> bool:
        """Whether a policy names the tool; if none does, this sets its marks. A stop refuses it."""
        action = {name: value for name, value in self._ids.items() if name != "graph_id"}
        return self._service.send("/api/review/screen", action)["has_policy"] is not False

    def _approval(self, timeout: float) -> Json | None:
        """The review, once this process has claimed its approval. None if no policy names it."""
        self._shown_input = self._call.input
        request = self._ids | {
            "input_data": self._call.input,
            "block_name": self._client.instructions(self._call),
            "context": {"folder": self._call.folder} if self._call.folder else None,
            "editable": True,
            "expires_in": math.ceil(timeout) + _SECONDS_UNTIL_EXPIRY,
            "claim": os.urandom(16).hex(),
            "require_policy": True,
        }
        try:
            answer = self._service.send(_REQUEST, request)
        except Refused as refusal:
            # The policy has just been removed, and the call's marks are not set yet.
            if refusal.code == "no_policy" and not self._has_policy():
                return None
            raise
        while answer["decision"] is None:
            time.sleep(_SECONDS_BETWEEN_POLLS)
            answer = self._service.send(_REQUEST, request, _SECONDS_A_POLL, patience=timeout)
        review: Json = answer["review"]
        if answer["decision"]["should_proceed"] is not True:
            raise Blocked(_why_not(review, answer["decision"]["message"]))
        if answer["first_use"] is not True:
            self._another_has_claimed = True
            raise Blocked("Its approval has already been used.")
        return review

    def _answer_to(self, review: Json) -> Json | None:
        note = review["review_message"] if review["resolution"] == "reviewer" else None
        if review["was_edited"] or review["payload"] != self._call.input:
            answer = self._client.edited(self._call, review["payload"], note)
            if not self._stdout.is_untouched():
                raise self._client.in_place_of(review["payload"], note)
            return answer
        # A policy that has no objection must not switch off the laptop's own prompts.
        return None if review["resolution"] == "policy" else self._client.approved(note)

    def _report(self, status: str, message: str, digest: str | None = None) -> None:
        outcome = {"status": status, "message": message, "digest": digest}
        self._service.send(f"/api/review/items/{self._id}/outcome", outcome)

    def _show(self, status: str, output: str, text: str) -> None:
        step = self._ids | {
            "event_type": "node_execution_update",
            "event_id": f"{self._id}-{status}",
            "status": status,
            "input_data": self._shown_input,
            "output_data": {output: [text]},
            "start_time": self._started_at.isoformat(),
            "end_time": datetime.now(UTC).isoformat(),
        }
        self._service.send("/api/events", step)


def _why_not(review: Json, message: str) -> str:
    if review.get("revise"):
        note = review["review_message"]
        return f"Sent back. Try again with the change that its reviewer asks for: {note}"
    return f"{'Withdrawn' if review['resolution'] == 'cancelled' else 'Rejected'}: {message}"
