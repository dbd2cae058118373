"""Each agent's worker, which takes resume messages over HTTP, and sometimes dies with them."""

import asyncio

from tests.chaos.cast import AGENTS, RESUME_QUEUE
from tests.chaos.client import connected

QUEUE = f"/resumes/{RESUME_QUEUE}"
DROPS_ONE_IN = 5


async def keep_resuming(cluster, journal, company, enough):
    """Until cancelled. All agents share one queue."""

    async def work(agent):
        with connected(cluster, journal, agent) as client:
            while True:
                take = f"{QUEUE}/take?wait=3&limit=100"
                answer = await company.send_as(agent, client, take, {}, wait=3)
                assert answer.status == 200, answer.content
                if not (taken := answer.json()["items"]):
                    continue
                if journal.counts["take"] % DROPS_ONE_IN == 0 and not enough():
                    journal.note("dropped", ids=[each["message"]["node_exec_id"] for each in taken])
                else:
                    await _handle(client, company, agent, taken)
                journal.counts["take"] += 1

    await asyncio.gather(*map(work, AGENTS))


async def _handle(client, company, agent, taken):
    async def look_up(id):
        operation = await company.send_as(agent, client, f"/tools/operations/{id}")
        client.journal.note("resumed", agent=agent, id=id, found=operation.json().get("status"))

    await asyncio.gather(*(look_up(each["message"]["node_exec_id"]) for each in taken))
    receipts = {"receipts": [each["receipt"] for each in taken]}
    client.expect(await company.send_as(agent, client, f"{QUEUE}/done", receipts), 200)
