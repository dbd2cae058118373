"""A built-in read is stored if a policy names it, and then holds what its key could see."""

from runner_support import bearer
from tests.harness import eventually

ALLOW = '[[policy]]\nname = "fine"\nnodes = ["get_review"]\naction = "allow"\n'
SECRET = "only for keys that may refund"


async def test_a_narrow_key_cannot_read_what_a_wider_one_has_read(shop):
    async def key_for(*nodes):
        asked = {"agent": "desk", "nodes": nodes}
        admin = bearer(shop.token("root", admin=True))
        made = await shop.http.post(f"{shop.review_url}/api/keys", json=asked, headers=admin)
        return made.raise_for_status().json()["key"]

    shop.configure(ALLOW)
    await shop.start_both()
    wide, widest = await key_for("get_review", "refund"), await key_for("*")
    narrow = await key_for("get_review")
    refund = await shop.begin("refund", {"amount": 5, "note": SECRET}, token=wide, user_id="alice")

    def read(key, id, **more):
        arguments = {"node_exec_id": refund}
        return shop.post_call("get_review", arguments, id, key, user_id="alice", **more)

    await read(wide, "by a key")
    await read(shop.key, "by the service", agent="desk")
    stored = await shop.operations(tool_name="get_review")
    ids = {each["tool_call_id"]: each["operation_id"] for each in stored}
    for id in ids.values():
        assert (await shop.ending(id))["data"]["payload"]["note"] == SECRET

    async def ways_to_read(key, call_id):
        collect = {"operation_id": ids[call_id]}
        answers = [
            await shop.request("GET", f"/operations/{ids[call_id]}", key),
            await shop.request("GET", "/operations?tool_name=get_review", key),
            await shop.post_call("get_operation", collect, token=key, user_id="alice"),
            await read(key, call_id),
        ]
        return [SECRET in each.text for each in answers]

    async def history():
        run = await shop.http.get(f"{shop.review_url}/api/runs/chat-1", headers=bearer(narrow))
        return run.text.count("get_review succeeded") == len(ids) and run.text

    for key in (wide, widest):
        assert all(await ways_to_read(key, "by a key"))
    leaks = [await ways_to_read(narrow, call_id) for call_id in ids]
    assert (leaks, SECRET in await eventually(history)) == ([[False] * 4] * 2, False)
