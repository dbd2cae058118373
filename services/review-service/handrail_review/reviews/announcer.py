"""The messages that tell browsers, webhooks and people what has become of a review."""

import secrets
from collections.abc import Iterable
from dataclasses import dataclass

from handrail import jsontext, models
from handrail.errors import InvalidData
from handrail.models import (
    ExecutionEventType,
    ExecutionStatus,
    NodeExecutionEvent,
    OutcomeStatus,
    Resolution,
)
from handrail.models.events import ENVELOPE_DEPTH, as_inputs
from handrail_review.deliveries.addresses import (
    NOTIFY_LANE,
    PEOPLE_LANE,
    SLACK,
    AddressBook,
    News,
    subject_of,
)
from handrail_review.policies.policies import Policies
from handrail_review.reviews.review import Review
from handrail_review.reviews.views import show
from handrail_review.reviews.wording import compose, link_to
from handrail_service.outbox.messages import EVENTS_LANE, Outgoing

_PAUSE = {name: field.default for name, field in NodeExecutionEvent.model_fields.items()}
_PAUSE["status"] = ExecutionStatus.REVIEW
_OF_ITS_STEP = (
    *("user_id", "agent", "graph_id", "graph_version"),
    *("graph_exec_id", "node_exec_id", "node_id"),
)


@dataclass(frozen=True)
class Announcer:
    addresses: AddressBook
    public_url: str
    excerpt_length: int
    max_event_bytes: int

    def messengers_for(self, review: Review, policies: Policies) -> list[str]:
        """The names of the addresses to tell: its policy's, or if that is gone, those told before.

        A message for an address that has left the file too is listed as failed.
        """
        policy = review.terms.policy
        if policy is None and review.messengers is None:
            return []
        today = [to.name for to in self.addresses.by_policy.get(policy or "", ())]
        if review.resolution is Resolution.POLICY:  # Those who were asked hear that it has ended.
            return list(dict.fromkeys([*(review.messengers or ()), *today]))
        if policy in self.addresses.by_policy:
            return today
        return self._guess(review, policies) if review.messengers is None else review.messengers

    def _guess(self, review: Review, policies: Policies) -> list[str]:
        """For a review with no stored addresses, guess those of a policy with its reviewers."""
        asked = [step.reviewers for step in review.terms.steps]
        for each in policies.all:
            asks_them = [step.reviewers for step in each.terms.steps] == asked
            if asks_them and each.action == "review" and each.names(review.node_id):
                return [to.name for to in self.addresses.by_policy.get(each.name, ())]
        # No such address exists, so an admin finds the message among the failed ones.
        has_messengers = any(self.addresses.by_policy.values())
        return [f"policy {review.terms.policy}"] if has_messengers else []

    def announce(self, review: Review, news: News) -> list[Outgoing]:
        messages = [self._pause(review)] if news == "requested" else []
        # No page shows a review that was decided as it was made.
        if review.version or review.is_waiting:
            messages += notifications(review, news, [f"user:{review.user_id}", *review.audience])
            messages += self._for_people(review, news)
        is_under_way = review.outcome and review.outcome.status is OutcomeStatus.DISPATCHED
        is_quiet = (news == "outcome" and is_under_way) or news in ("tool_changed", "recounted")
        return messages if is_quiet else messages + self._deliveries(review, news)

    def _for_people(self, review: Review, news: News) -> list[Outgoing]:
        """Who they are is worked out later, so that a large group slows no change."""
        ways, has_deputies = self.addresses.personal, review.terms.allow_delegation
        turn = turn_of(review) if ways and _begins_turn(review, news) else None
        if news == "outcome" or not (turn or has_deputies or SLACK in ways):
            return []
        body = jsontext.dumps({"turn": turn, "concerns_deputies": has_deputies})
        return [Outgoing(PEOPLE_LANE, "", body, subject_of(news, review.node_exec_id))]

    def _pause(self, review: Review) -> Outgoing:
        """A `NodeExecutionEvent`, written directly since all its parts are checked already."""
        event = _PAUSE | {name: getattr(review, name) for name in _OF_ITS_STEP}
        event |= {"event_id": secrets.token_hex(16), "add_time": review.created_at}
        # Run history hides this step from a key that may not use the connection.
        if review.connection:
            event["connection"] = review.connection.name
        line = jsontext.dumps(event | {"input_data": as_inputs(review.payload)})
        if len(line) > self.max_event_bytes or _is_too_deep(line):
            line = jsontext.dumps(event | {"truncated": True})
        return Outgoing(EVENTS_LANE, review.user_id, line, review.node_exec_id)

    def _deliveries(self, review: Review, news: News) -> list[Outgoing]:
        # People are not disturbed for a request that never waited for one.
        waited = review.version > 0 or review.is_waiting
        messengers = review.messengers if waited and news != "outcome" else None
        if not (self.addresses.webhooks or messengers):
            return []
        shown = show(review)
        link = link_to(self.public_url, review.node_exec_id)
        subject = subject_of(news, review.node_exec_id)
        deliveries = []
        if self.addresses.webhooks:
            body = _webhook_body(news, shown, link)
            deliveries += [Outgoing(*to, body, subject) for to in self.addresses.webhooks]
        if messengers:
            body = jsontext.dumps(compose(news, shown, link, self.excerpt_length))
            deliveries += [Outgoing(NOTIFY_LANE, name, body, subject) for name in messengers]
        return deliveries


def _is_too_deep(event: bytes) -> bool:
    """HANDRAIL_MAX_JSON_DEPTH may admit a payload that is deeper than an event can be."""
    try:
        jsontext.loads(event, jsontext.MAX_DEPTH + ENVELOPE_DEPTH)
    except InvalidData:
        return True
    return False


def turn_of(review: Review) -> str:
    """Changes whenever people are asked anew, so that a message of an earlier turn is dropped."""
    edited_at = review.edits[-1].edited_at.timestamp() if review.edits else 0
    return f"{review.terms.fingerprint[-12:]} {edited_at} {review.stage} {review.escalated}"


def _begins_turn(review: Review, news: News) -> bool:
    if news != "voted":
        return news in ("requested", "escalated", "moved")
    return review.has_new_edit or review.approvals == review.earlier_approvals


def notifications(review: Review, news: str, principals: Iterable[str]) -> list[Outgoing]:
    """Each is a `NotificationEvent`, written directly since its ids are checked already."""
    about = ("node_exec_id", "node_id", "graph_exec_id", "graph_id", "user_id", "status")
    payload = {"type": "review", "event": news} | {name: getattr(review, name) for name in about}
    rows = []
    for principal in dict.fromkeys(principals):
        kind, _, name = principal.partition(":")
        event = {
            "event_type": ExecutionEventType.NOTIFICATION,
            "event_id": secrets.token_hex(16),
            "user_id" if kind == "user" else "group": name,
            "payload": payload,
        }
        rows.append(Outgoing(EVENTS_LANE, name if kind == "user" else "", jsontext.dumps(event)))
    return rows


def _webhook_body(news: News, review: models.Review, link: str) -> bytes:
    data = review.model_dump(exclude={"may_decide", "may_grant", "stands_in_for"})
    data |= dict.fromkeys(("facts", "totals", "marks"))  # A receiver may be the agent itself.
    return jsontext.dumps(
        {"type": f"review.{news}", "timestamp": review.updated_at, "data": data | {"url": link}}
    )
