"""The places that are told of reviews, by names that give no secret away."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

News = Literal[
    "requested", "voted", "escalated", "moved", "decided", "outcome", "tool_changed", "recounted"
]
Rewrite = Literal["changed", "erased", "pressed", "unlinked"]
"""Why a message in Slack is updated."""
Reason = Literal[News, Rewrite, "reminder", "delegated", "summary"]
"""Why a person is sent something."""

WEBHOOK_LANE = "webhook"
NOTIFY_LANE = "notify"
# One row for a change, however many people must hear of it. A job makes a delivery for each.
PEOPLE_LANE = "people"
# No id holds a control character, so these subjects never equal one that a review withdraws.
SUBJECT_SEPARATOR = "\n"
UNKNOWN_ADDRESS = "The address is no longer in handrail.toml"


class Address(NamedTuple):
    lane: str
    name: str
    """Stands for the real address, which is a secret, in rows, lists and logs."""


MAIL = Address(NOTIFY_LANE, "mail")
SLACK = Address(NOTIFY_LANE, "slack")
# Slack allows far fewer updates than messages, so a backlog of them must hold up no message.
SLACK_UPDATES = Address(NOTIFY_LANE, "slack updates")


def subject_of(reason: Reason, review_id: str = "") -> str:
    return f"{reason}{SUBJECT_SEPARATOR}{review_id}"


@dataclass
class AddressBook:
    """Those of the file in force. A reload replaces the first two fields."""

    webhooks: Sequence[Address] = ()
    by_policy: Mapping[str, Sequence[Address]] = field(default_factory=dict)
    """The messengers of every policy in the file."""
    personal: Sequence[Address] = ()
    """The ways of reaching a person that are set up."""

    def __contains__(self, address: Address) -> bool:
        kinds = (self.webhooks, self.personal, *self.by_policy.values())
        return any(address in each for each in kinds)
