"""HANDRAIL_CONTENT_RETENTION erases what has ended, but nothing that somebody still needs."""

import pytest

from handrail.errors import ConfigurationError
from handrail_review.settings import ReviewSettings
from tests.erasure.searching import found_in_tables, mark
from tests.harness import eventually
from tests.keys_and_stops.company import SERVICE


@pytest.mark.parametrize("age", ["90", "6m", " 18 m ", "1.5"])
def test_an_age_that_may_mean_days_or_months_is_refused(age):
    with pytest.raises(ConfigurationError, match=r"HANDRAIL_CONTENT_RETENTION.*needs a clear unit"):
        ReviewSettings.from_environment({"HANDRAIL_CONTENT_RETENTION": age})


async def test_what_is_erased_by_age_and_what_is_spared(office, sql, handrail):
    await office.start_both()
    spared = ["waits", "unused", "granting", "doubtful"]
    for id in spared:
        await office.ask(SERVICE, id, node_id=id)
    await office.approve("unused")
    await office.approve("granting", grant={"max_uses": 1, "expires_in": 3600})
    await office.report("granting", "succeeded")
    await office.approve("doubtful")
    await office.report("doubtful", "unknown", message="No answer\0")
    lost = await office.run_reviewed("lose")

    for id in ("rejected", "claimed"):
        await office.ask(SERVICE, id, input_data=mark("payload"))
    await office.reject("rejected")
    await office.approve("claimed")
    await office.ask(SERVICE, "claimed", input_data=mark("payload"), claim="mine")
    refund = await office.run_reviewed("refund", {"amount": 1, "note": mark("argument")})
    await office.call(SERVICE, "send", {"text": mark("unreviewed")})
    assert await found_in_tables(sql)

    async def restart(retention):
        await office.shut("review")
        await sql.execute("UPDATE erasures SET due_at = now()")
        await office.start("review", content_retention=retention)

    await restart("1h")
    await eventually(lambda: sql.fetchval("SELECT due_at > now() + '1 minute' FROM erasures"))
    assert not any(await office.listed(office.admin, "/api/review/items", "erased"))

    await restart("1s")

    async def all_has_gone():
        assert await found_in_tables(sql) == {}
        return True

    await eventually(all_has_gone)
    reviews = (await office.get(office.admin, "/api/review/items"))["items"]
    assert {r["node_exec_id"] for r in reviews if r["erased"]} == {"rejected", "claimed", refund}
    assert not (await office.operation(lost))["erased"]
    assert await office.listed(office.admin, "/api/erasures", "id") == []
    options = "--config", office.config(), "--since", "1h", "--user", "root", "--admin", "--json"
    replayed = (await handrail("policy", "replay", *options)).json()
    # No policy names the call of `send`, so its name is enough to judge it.
    assert replayed["judged"] == len([*spared, lost, "send"])
    assert "reviews that are erased: 3" in replayed["not_replayed"]

    assert (await office.ask(SERVICE, "unused", node_id="unused", claim="late"))["first_use"]
    finding = {"status": "succeeded"}
    await office.send(office.admin, "POST", f"/api/tools/operations/{lost}/settle", finding)
    for id in ("unused", lost):
        await office.until(id, "erased")
