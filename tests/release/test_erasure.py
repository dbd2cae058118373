"""What the release stored is erased by today's code, and the release copes with what is left."""

import asyncio
import json

from tests.erasure.searching import found_in, found_in_tables, mark
from tests.release.api import OWNER
from tests.release.call_stories import assert_reported, dispatches
from tests.release.handover import export, verified_head

NAMES = "review", "tools"
MAIL = "mail", {"to": mark("payload")}
REFUND = "refund", "refund", {"amount": 5, "currency": mark("argument")}
NOTE = "note", "remember", {"text": mark("unreviewed")}
READ_TRAIL = """
import json, sys
from handrail.models import AuditPage
records = AuditPage.model_validate_json(sys.argv[1]).items
print(json.dumps([[record.event, record.digest, record.details] for record in records]))
"""


async def store_some(api):
    """Returns the id of a call that has run."""
    await api.ask(*MAIL, context=mark("context"))
    await api.vote("mail", reviewed_data={"to": mark("edit")}, message=mark("note"))
    await api.ask("waits", mark("waiting"))
    await api.call(*NOTE)
    refund = await api.start(*REFUND)
    await api.vote(refund, "sam")
    await assert_reported(api, refund, "succeeded")
    return refund


async def test_the_releases_data_is_erased_but_for_its_audit_records(release, today, api, sql, run):
    await release.command("migrate")
    first = await asyncio.gather(*(release.serve(name, api.url(name)) for name in NAMES))
    refund = await store_some(api)
    anchor = await verified_head(release, await export(release, "before"))
    assert "handrail_tools.operations.arguments" in await found_in_tables(sql)

    await today.command("migrate")
    for process in first:
        await process.kill()
    settings = {"HANDRAIL_AUDIT_ERASABLE": "true", "HANDRAIL_TOOLS_INTERNAL_URL": api.url("tools")}
    await asyncio.gather(*(today.serve(name, api.url(name), **settings) for name in NAMES))
    old = [api.at(each) for each in await asyncio.gather(*map(release.serve, NAMES))]
    permanent = await sql.fetchval("SELECT count(*) FROM handrail_review.audit_records")
    await api.ask("newer", mark("newer"))

    # The second time there is nothing to erase, but as much remains.
    for reviews, calls in ((4, 2), (0, 0)):
        options = "--for-user", OWNER, "-m", "Asked", "--user", "admin", "--admin", "--json"
        erasure = (await today.command("erase", *options)).json()
        assert (erasure["erased"]["reviews"], erasure["erased"]["calls"]) == (reviews, calls)
        left = erasure["remaining"][0]
        assert (left["kind"], left["count"]) == ("audit_format_1", permanent)
    assert list(await found_in_tables(sql)) == ["handrail_review.audit_records.body"]
    chain = await export(today, "after")
    assert {"payload", "newer"} & found_in(chain.read_bytes()) == {"payload"}
    await verified_head(today, chain, "--anchor", anchor)

    owner = "--user", OWNER, "--json"
    shown = (await release.command("reviews", "show", "mail", *owner)).json()
    assert (shown["status"], shown["payload"], shown["digest"]) == ("APPROVED", None, "")
    operations = (await release.command("tools", "operations", *owner)).json()
    assert [(each["status"], each["result"]) for each in operations] == [("succeeded", None)] * 2

    trail = await api.get("/api/review/audit", "admin", node_exec_id="newer")
    read = await run(release.python, "-I", "-c", READ_TRAIL, json.dumps(trail))
    assert read.json() == [["requested", "", {}], ["cancelled", "", {}]]

    for replica in (api, old[0]):
        for data in (MAIL[1], None):
            await replica.ask("mail", data, claim="late", expect=410 if replica is api else 409)
    assert (await old[0].review("mail"))["payload"] is None
    for call in (REFUND, NOTE):
        await api.call(*call, expect=410)
        await old[1].call(*call, expect=409)
    assert len(dispatches(refund)) == 1
