"""From the first release to this checkout, under load, in the manual's order."""

import json

from tests.chaos.cast import FINAL
from tests.chaos.cluster import REPLICAS


async def upgrade(cluster, client):
    await _note_what_the_release_stored(client)
    await cluster.migrate()
    for name in REPLICAS:
        await cluster.replace(name)
    # The first release cannot chain an erasable record, so this waits until it has gone.
    for name in REPLICAS[:2]:
        await cluster.replace(name, HANDRAIL_AUDIT_ERASABLE="true")
    client.journal.note("upgraded")


async def _note_what_the_release_stored(client):
    operations = [
        operation
        for operation in await client.everything("/tools/operations")
        if operation["status"] in FINAL
    ]
    ended = {operation["operation_id"] for operation in operations}
    reviews = [
        # A call's outcome may still be on its way to its review.
        {key: value for key, value in review.items() if key not in ("outcome", "updated_at")}
        for review in await client.everything("/review/items")
        if review["node_exec_id"] in ended and review["status"] != "WAITING"
    ]
    export = await client.send("/review/audit/export", client.admin, wait=30)
    end = json.loads(export.content.splitlines()[-1])
    anchor = {"seq": end["seq"], "hash": end["hash"]}
    client.journal.note("release stored", operations=operations, reviews=reviews, anchor=anchor)
