"""The busiest routes answer with plain data, which must be just what their models describe."""

from handrail.models import ActionResponse, ReviewAnswer
from handrail.models.reviews import ReportedReview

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
