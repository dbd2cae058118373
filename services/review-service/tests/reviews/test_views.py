"""What is sent most often is written as plain data, which must be just what its model describes."""

import json

import pytest

from handrail.models import ActionResponse, NodeExecutionEvent, ReviewAnswer
from handrail.models.reviews import ReportedReview
from handrail_review.deliveries.addresses import AddressBook
from handrail_review.reviews.announcer import Announcer
from review_bench import Bench

FILE = """
[[mark]]
name = "outside"
nodes = ["fetch"]

[[policy]]
name = "all"
nodes = ["send", "fetch"]
reviewers = ["group:support"]
"""


async def test_answers_have_the_fields_of_their_models_and_no_others(open_desk):
    def is_exactly(model, answer):
        return model.model_validate(answer).model_dump(mode="json") == answer

    desk = await open_desk(FILE)
    await desk.request("read", node_id="fetch")
    await desk.vote("sam", "read")
    asked = {"editable": True, "facts": {"paid": 1}, "connection": {"name": "mail"}}
    assert is_exactly(ReviewAnswer, await desk.request(**asked))
    edit = {"node_exec_id": "r1", "approved": True, "reviewed_data": {"to": "é"}}
    decided = await desk.act("sam", edit)
    assert is_exactly(ActionResponse, decided)
    assert all(decided["reviews"][0][name] for name in ("votes", "edits", "marks", "connection"))
    assert is_exactly(ReviewAnswer, await desk.request(**asked, claim="mine", dispatches=True))
    reported = await desk.call("service", "POST", "/items/r1/outcome", {"status": "failed"})
    assert is_exactly(ReportedReview, reported)


@pytest.mark.parametrize(
    ("payload", "is_sent"),
    [({"to": "é"}, True), ("x" * 2000, False), (json.loads("[" * 70 + "]" * 70), False)],
    ids=["small", "large", "deep"],
)
def test_a_pause_is_the_event_that_its_model_would_write(payload, is_sent):
    review = Bench().request(payload)
    pause, *_ = Announcer(AddressBook([], {}), "", 0, 2000).announce(review, "requested")
    event = json.loads(pause.body)
    assert NodeExecutionEvent.model_validate(event).model_dump(mode="json") == event
    assert (event["status"], event["input_data"]) == ("REVIEW", payload if is_sent else {})
    assert event.get("truncated", False) is not is_sent
