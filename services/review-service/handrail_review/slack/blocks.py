"""A review as a Slack message. Every text is of a kind in which Slack reads no markup."""

from typing import Any, Literal, NamedTuple

from pydantic import BaseModel

from handrail import jsontext, models
from handrail.models.base import Id
from handrail_review.deliveries.addresses import Reason
from handrail_review.messages import wording
from handrail_review.messages.notice import must_act
from handrail_review.person import Person
from handrail_review.reviews.review import Review
from handrail_review.reviews.views import show
from handrail_review.reviews.wording import headline, inert, link_to
from handrail_review.slack.literal import excerpt_of

SECTION_LENGTH = 3000
# Slack refuses a message of over about 13,000 characters.
PAYLOAD_LENGTH = 6000
GROUNDS_LENGTH = 1500
ASIDE_LENGTH = 1000
NOTE = "note"

Block = dict[str, Any]
Action = Literal["approve", "reject", "send_back"]


class Content(NamedTuple):
    text: str
    """For notifications, which do not show blocks."""
    blocks: list[Block]


class Shown(BaseModel):
    """What a button stands for."""

    id: Id
    digest: str
    grounds: str


def shown_of(review: models.Review) -> Shown:
    """Totals are left out: they move all the time, and a vote reads them again."""
    beside = {"facts", "marks", "connection", "policy", "may_have_run"}
    grounds = jsontext.digest(review.model_dump(mode="json", include=beside))
    return Shown(id=review.node_exec_id, digest=review.digest, grounds=grounds)


def message_about(
    review: Review, viewer: Person, public_url: str, reason: Reason = "requested"
) -> Content:
    """Content is shown only while the viewer must act, so Slack keeps it no longer than needed."""
    shown, is_asked = show(review), must_act(review, viewer)
    as_deputy = is_asked and wording.is_asked_as_deputy(review, viewer)
    title = wording.call_to_act(shown, reason) if is_asked else _standing(review, shown, viewer)
    blocks = [_header(title), _section("\n".join(wording.particulars(shown, as_deputy)))]
    buttons = []
    if is_asked and review.terms.decide_in_slack:
        details, obstacle = _details(review, shown)
        blocks += details
        if obstacle:
            blocks.append(_section(f"{obstacle}, so open it to go on."))
        buttons = _deciding_buttons(shown, may_approve=not obstacle)
    blocks.append(_actions(*buttons, _open(link_to(public_url, review.node_exec_id))))
    return Content(f"{title}: {wording.action_of(shown)}", blocks)


def summary(words: wording.Words, public_url: str) -> Content:
    listed = _section("\n".join(words.lines)[:SECTION_LENGTH])
    return Content(words.title, [_header(words.title), listed, _actions(_open(public_url))])


def reply(text: str) -> Content:
    return Content(text, [_section(text)])


def send_back_form(metadata: str, note_length: int) -> Block:
    field = {
        "type": "plain_text_input",
        "action_id": NOTE,
        "multiline": True,
        "max_length": min(note_length, SECTION_LENGTH),
    }
    label = _plain("What should the agent change?")
    return {
        "type": "modal",
        "callback_id": "send_back",
        "private_metadata": metadata,
        "title": _plain("Send back"),
        "submit": _plain("Send back"),
        "close": _plain("Cancel"),
        "blocks": [{"type": "input", "block_id": NOTE, "label": label, "element": field}],
    }


def _standing(review: Review, shown: models.Review, viewer: Person) -> str:
    if review.is_erased:
        return "Erased"
    if not review.is_waiting:
        return headline("decided", shown)
    return "Your vote is counted" if review.has_voted(viewer) else "Waiting for others"


def _details(review: Review, shown: models.Review) -> tuple[list[Block], str | None]:
    """The payload and its grounds, and anything that keeps it from being approved here."""
    payload = "Question" if review.is_question else "Payload"
    # These two are the defaults, for an agent that gave no instructions.
    has_instructions = review.instructions not in ("Block", review.node_id)
    parts = {
        f"{payload}, as edited" if review.edited_by else payload: (review.payload, PAYLOAD_LENGTH),
        "What the agent says of it": (has_instructions and review.instructions, ASIDE_LENGTH),
        "Facts": (shown.facts, GROUNDS_LENGTH),
        "Totals": (shown.totals, GROUNDS_LENGTH),
        "Marks, and the calls that set them": (
            {mark.name: mark.node_id for mark in shown.marks or ()},
            ASIDE_LENGTH,
        ),
        "Acts with the account": (shown.connection and dict(shown.connection), ASIDE_LENGTH),
    }
    blocks, obstacle = list[Block](), None
    for name, (value, most) in parts.items():
        if value or not blocks:
            excerpt = excerpt_of(value, most)
            blocks += [_label(name), _box(excerpt.text)]
            if not excerpt.is_whole:
                obstacle = "This is too long to show whole"
    if None in (review.totals or {}).values():
        blocks.append(_section("A total that is null is unknown, so policies assume the worst."))
    if review.is_question:
        obstacle = "It needs an answer"
    elif review.lacks_facts:
        obstacle = "Its facts could not be looked up"
    elif shown.tool_changed_at:
        obstacle = "Its tool has changed"
    elif review.makes_a_total_unknown:
        obstacle = "Its amount cannot be counted, and approving it would make a total unknown"
    return blocks, obstacle


def _deciding_buttons(review: models.Review, may_approve: bool) -> list[Block]:
    value = shown_of(review).model_dump_json()

    def button(action: Action, text: str, **more: Any) -> Block:
        return {"type": "button", "action_id": action, "text": _plain(text), "value": value, **more}

    sure = {
        "title": _plain("Reject?"),
        "text": _plain(f"{inert(review.node_id, 30)} will not run."),
        "confirm": _plain("Reject"),
        "deny": _plain("Cancel"),
    }
    return [
        *([button("approve", "Approve", style="primary")] if may_approve else []),
        button("reject", "Reject", style="danger", confirm=sure),
        *([button("send_back", "Send back")] if review.kind == "approval" else []),
    ]


def _open(url: str) -> Block:
    return {"type": "button", "action_id": "open", "text": _plain("Open"), "url": url}


def _actions(*buttons: Block) -> Block:
    return {"type": "actions", "elements": list(buttons)}


def _header(text: str) -> Block:
    return {"type": "header", "text": _plain(text)}


def _label(text: str) -> Block:
    return {"type": "context", "elements": [_plain(text)]}


def _section(text: str) -> Block:
    # Without `expand`, Slack hides the end of a long section behind "see more".
    return {"type": "section", "text": _plain(text), "expand": True}


def _box(text: str) -> Block:
    """However Slack wraps it, it stays in a frame that holds no word of Handrail's own."""
    size = SECTION_LENGTH // 2  # Slack may count a character as two.
    parts = [{"type": "text", "text": text[at : at + size]} for at in range(0, len(text), size)]
    frame = {"type": "rich_text_preformatted", "elements": parts}
    return {"type": "rich_text", "elements": [frame]}


def _plain(text: str) -> Block:
    return {"type": "plain_text", "text": text, "emoji": False}
