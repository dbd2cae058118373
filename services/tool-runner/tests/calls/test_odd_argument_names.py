"""An argument whose name Anthropic refuses takes no tool off the list."""

from mcp_scripted_server import scripted_server
from mcp_support import PATIENT, over_http

SCHEMA = {
    "type": "object",
    "properties": {"$top": {"type": "integer"}, "page[size]": {"type": "integer"}},
    "required": ["$top"],
    "additionalProperties": False,
}


async def test_a_model_writes_the_plain_name_and_all_others_see_the_tools_own(shop, serve):
    def echo(arguments):
        return {"result": {"content": [], "structuredContent": arguments}}

    app = scripted_server("2025-11-25", [{"name": "find", "inputSchema": SCHEMA}], echo)
    await shop.start_both(over_http("crm", await serve(app), ""), **PATIENT)
    listed = (await shop.request("GET", "?format=anthropic&only=crm__find")).json()
    assert list(listed[0]["input_schema"]["properties"]) == ["top", "page_size"]

    for given in ({"top": 3, "page_size": None}, {"$top": 3}):
        id = await shop.begin("crm__find", given)
        assert (await shop.decide_next()).payload == {"$top": 3}
        assert (await shop.ending(id))["data"] == {"$top": 3}
    assert (await shop.call("crm__find", {"top": 3, "$top": 4}))["error"] == "invalid_arguments"
