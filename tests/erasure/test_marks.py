"""An erasure must not let a run that has read outside text act as if it had not."""

from tests.keys_and_stops.company import SERVICE

POLICIES = """
[[mark]]
name = "outside"
nodes = ["fetch"]
intended = ["fetch"]
"""


async def test_a_mark_outlasts_the_erasure_of_its_run(office):
    await office.start("review", POLICIES)
    read = {"user_id": "alice", "agent": "shop", "graph_exec_id": "run", "node_id": "fetch"}
    await office.send(SERVICE, "POST", "/api/review/marks", read | {"call_id": "c", "marks": []})
    await office.ask(SERVICE, "before")
    await office.erase(user_id="alice", graph_exec_id="run")
    assert (await office.review("before"))["erased"]

    await office.ask(SERVICE, "after")
    marks = (await office.review("after", office.admin))["marks"]
    assert [mark["name"] for mark in marks] == ["outside"]
