"""The hook, as the guide sets it up, under the real clients."""

import asyncio
import os
from pathlib import Path

import pytest

from tests.hook.laptop import HOOK
from tests.outside.clients import Codex, Gemini


@pytest.fixture(params=[Codex, Gemini])
async def client(request, outside_packages, laptop, serve, run):
    client = request.param()
    Path("key").write_text(os.environ["HANDRAIL_KEY"])
    printed = await run(HOOK, client.name, "--setup", HANDRAIL_KEY=None, HANDRAIL_KEY_FILE="key")
    await client.start(outside_packages, await serve(client.model), printed.json())
    yield client
    await client.finish()


async def test_only_what_the_reviewer_approved_runs(client, laptop, serve):
    async def decided(calling, approved=True, **more):
        return await asyncio.gather(calling, laptop.decide(approved, **more))

    told, review = await decided(client.shell("touch approved", "sub"), message="Mind the cache")
    assert client.files() == ["sub/approved"]
    assert "sub" in (review["payload"].get("dir_path"), Path(review["context"]["folder"]).name)
    assert ("Mind the cache" in told) is isinstance(client, Codex)

    told, _ = await decided(client.shell("touch rejected"), False, message="Not today, Zoë")
    assert "Rejected: Not today, Zoë" in told
    told, first = await decided(client.shell("touch a"), False, message="Not a", revise=True)
    assert "Try again with the change that its reviewer asks for: Not a" in told

    # Gemini CLI's input has the folder, which this edit removes. Codex keeps it from hooks.
    edit = {"command": "touch edited"}
    told, review = await decided(client.shell("touch b", "sub"), reviewed_data=edit)
    assert ("touch edited" if isinstance(client, Codex) else "modified by a hook") in told
    assert review["revises"] == first["node_exec_id"]
    ran = sorted(["sub/approved", "sub/edited" if isinstance(client, Codex) else "edited"])
    assert client.files() == ran

    assert "approved" in await client.shell("ls sub")
    assert "no-force-push" in await client.shell("touch pushed; git push -f")
    edit = client.input_to_write("written")
    _, review = await decided(client.write("original"), reviewed_data=edit)
    assert review["policy"] == "file-changes"
    assert client.files() == [*ran, "written"]

    await serve.stop(laptop.url)
    assert "Cannot reach Handrail" in await client.shell("touch unasked")
    Path("key").unlink()
    assert "HANDRAIL_KEY_FILE" in await client.shell("touch keyless")
    assert client.files() == [*ran, "written"]
