"""The list of agents, with what each is doing."""

from tests.harness import eventually
from tests.keys_and_stops.company import SERVICE


async def test_an_agent_is_known_by_its_keys_its_runs_or_its_reviews(company):
    await company.start("review", personal_key_nodes="codex.*")
    support = await company.key("support")
    await company.revoke(await company.new_key("support"))
    await company.key("laptop", by=company.alice, personal=True)
    await company.ask(support, "waits")
    await company.ask(support, "ends")
    await company.approve("ends")
    await company.ask(SERVICE, graph_id="Billing")
    await company.ask(SERVICE, graph_id="chat")
    for run, status in [("one", "RUNNING"), ("two", "COMPLETED")]:
        ids = {"user_id": "alice", "graph_id": "crawler", "id": run}
        event = ids | {"event_type": "graph_execution_update", "status": status}
        await company.send(SERVICE, "POST", "/api/events", event, expect=202)

    async def agents():
        page = await company.get(company.admin, "/api/agents")
        found = {each.pop("agent"): each for each in page["items"]}
        return "crawler" in found and found

    found = await eventually(agents)
    assert {
        name: (each["owner"], each["active_keys"], each["reviews_waiting"])
        for name, each in found.items()
    } == {
        "alice/laptop": ("alice", 1, 0),
        "Billing": (None, 0, 1),
        "crawler": (None, 0, 0),
        "support": (None, 1, 1),
    }
    assert found["crawler"]["runs_under_way"] == 1
    assert [name for name, each in found.items() if not each["last_active_at"]] == ["alice/laptop"]

    paged, query = [], {"limit": 1}
    while query.get("cursor", "first"):
        page = await company.get(company.admin, "/api/agents", **query)
        paged += [each["agent"] for each in page["items"]]
        query["cursor"] = page["next_cursor"]
    assert paged == list(found)
    for part, names in [(" bILL ", ["Billing"]), ("%", []), ("/", ["alice/laptop"])]:
        assert await company.listed(company.admin, "/api/agents", "agent", q=part) == names
    await company.get(company.admin, "/api/agents", q="\0", expect=422)
