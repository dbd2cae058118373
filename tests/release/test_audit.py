"""The release's audit log, continued with records that can be erased."""

import json

from tests.harness import eventually
from tests.release.handover import export, verified_head


def version_of(path):
    return json.loads(path.read_bytes().partition(b"\n")[0])["version"]


async def test_the_releases_log_and_anchor_continue_into_format_2(release, today, api):
    await release.command("migrate")
    old = await release.serve("review", api.url("review"))
    await api.ask("old", {"to": "an old customer"})
    await api.vote("old")
    await api.report("old", "unknown")
    released = await export(release, "released.jsonl")
    anchor = await verified_head(release, released)

    await today.command("migrate")
    beside = await today.serve("review")
    await api.at(beside).ask("beside", 1)
    assert len((await api.get("/api/review/audit", "admin"))["items"]) == 5
    for replica in (old, beside):
        await replica.stop()

    await today.serve("review", api.url("review"), HANDRAIL_AUDIT_ERASABLE="true")
    assert version_of(await export(today, "unchanged.jsonl")) == 1
    [unknown] = (await api.get("/api/review/unknown", "admin"))["items"]
    assert unknown["node_exec_id"] == "old"
    await api.ask("new", {"to": "a new customer"})
    whole = await export(today, "whole.jsonl")
    later_anchor = await verified_head(today, whole, "--anchor", anchor)
    assert (version_of(whole), b"a new customer" in whole.read_bytes()) == (2, True)

    body = {"node_exec_id": "new", "reason": "Asked"}
    erasure = await api.post("/api/erasures", body, "admin", expect=202)

    async def is_done():
        return (await api.get(f"/api/erasures/{erasure['id']}", "admin"))["status"] == "done"

    await eventually(is_done)
    erased = await export(today, "erased.jsonl")
    await verified_head(today, erased, "--anchor", anchor, "--anchor", later_anchor)
    assert b"a new customer" not in erased.read_bytes()
    assert set(released.read_bytes().splitlines()[1:-1]) < set(erased.read_bytes().splitlines())
    assert await verified_head(today, released) == anchor
