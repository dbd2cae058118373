"""What each release stored opens whole, and today's services finish what it began."""

import asyncio
import json
from pathlib import Path

import pytest

from tests.release.api import node_events
from tests.release.source import RELEASES
from tests.release.stories import stories_of


@pytest.fixture
def database_url(empty_database_url):
    return empty_database_url


@pytest.mark.parametrize("stored", RELEASES, indirect=True)
async def test_a_releases_data_opens_whole(stored, api, spawn, handrail):
    notes = stored.notes
    await handrail("migrate")
    await spawn("review")
    reviews, calls = [], []
    for question in notes["answers"]:
        (calls if question[0].startswith("/api/tools") else reviews).append(question)

    async def assert_same_answers(questions):
        for path, who, answer in questions:
            stored.assert_holds(await api.get(path, who), answer, path)

    # Before the runner starts, and adds to the audit log.
    await assert_same_answers(reviews)
    Path("released").touch()
    await asyncio.gather(spawn("tools"), spawn("gateway"))
    await assert_same_answers(calls)

    async with api.watching("chat", since=notes["cursor"]) as (socket, reply):
        assert reply["recovered"] is True
        stored.assert_holds(await node_events(socket, 3), notes["events"], "events")

    for story in stories_of(stored.release):
        await story.finish(api, notes[story.__name__])

    key = (await handrail("audit", "public-key")).stdout.strip()
    verified = await handrail("audit", "verify", stored.export, "--public-key", key)
    anchor = verified.stdout.partition("Head: ")[2].split()[0]
    await handrail("audit", "export", "--user", "admin", "--output", "after.jsonl")
    await handrail("audit", "verify", "after.jsonl", "--public-key", key, "--anchor", anchor)
    header = json.loads(stored.export.read_text().partition("\n")[0])
    assert header["version"] == 1 + RELEASES.index(stored.release)
