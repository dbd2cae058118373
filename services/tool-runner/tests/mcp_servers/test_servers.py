import asyncio
import json
import os
import re
import signal
from pathlib import Path

import psutil
import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route
from structlog.testing import capture_logs

from handrail.errors import ConfigurationError
from handrail.tools import ToolsClient
from handrail_service.configuration.file import ConfigFile
from handrail_tools.mcp_servers.config import resources_of
from handrail_tools.toolbox.outside import public_name
from mcp_sample_server import LONG_NAME, NAMES, http_app
from mcp_support import (
    PATIENT,
    ROUGH_SERVER,
    SHOP,
    call,
    lines_in,
    mcp_client,
    names_at,
    output_of,
    over_http,
)
from tests.harness import eventually, free_port
from tests.harness.manual import examples_in

COMMAND = json.dumps([*ROUGH_SERVER, "environment", "block", "crash", "search"])


async def test_names_are_legal_distinct_and_stable_while_one_server_is_down(shop, serve, token):
    one = await serve(http_app("effects"))
    other = await serve(http_app("effects", names=["search", LONG_NAME, "a.b"]))
    late = f"http://127.0.0.1:{free_port()}"
    config = SHOP + over_http("one", one) + over_http("other", other) + over_http("late", late)
    config += '[mcp.missing]\ncommand = ["no-such-program"]\n'
    url = await shop.start(config, **PATIENT)
    async with ToolsClient(url, token(for_tools=True)) as tools:
        names = await names_at(tools)
        assert all(re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", name) for name in names)
        assert len(names) == len(set(names))
        assert sum(name.startswith("one__") for name in names) == len(NAMES)
        assert {"one__search", "other__search", "one__a_b", "one__a_b_2e7336dc"} < set(names)
        for server in ("one", "other"):
            for own_name in ("search", "a.b", LONG_NAME):
                output = await call(tools, public_name(server, own_name), {"user_id": "u"})
                assert output["data"]["name"] == own_name
                assert output["data"]["arguments"] == {"user_id": "u"}
        assert (await call(tools, "add", {"a": 1}))["data"] == 2
        assert (await shop.http.get(f"{url}/readyz")).status_code == 200
        assert await shop.metric('handrail_mcp_server_up{server="late"}') == 0

        await serve(http_app("effects", names=["search"]), at=late)

        async def has_appeared():
            return set(await names_at(tools)) == {*names, "late__search"}

        await eventually(has_appeared)


async def test_a_server_that_hangs_at_start_delays_no_other_call(shop, serve, proxy, token):
    link = await proxy(await serve(http_app("effects")))
    link.blackhole()
    config = SHOP + over_http("hung", link.url)
    url = await shop.start(config, mcp_server_wait=600, mcp_connect_timeout=600)
    async with ToolsClient(url, token(for_tools=True)) as tools:
        assert (await call(tools, "add", {"a": 1}))["data"] == 2
    url = await shop.start(config, mcp_server_wait="100ms", mcp_connect_timeout="2s")
    async with ToolsClient(url, token(for_tools=True)) as tools:
        assert "add" in await names_at(tools)
        link.restore()

        async def has_appeared():
            return "hung__search" in await names_at(tools)

        await eventually(has_appeared)


async def test_a_call_that_could_not_be_sent_waits_or_is_known_not_to_have_run(shop, serve, token):
    address = await serve(http_app("effects"))
    config = over_http("shop", address) + 'read_only = ["search"]'
    url = await shop.start(config, mcp_server_wait="500ms", tool_turn_timeout="100ms")
    async with ToolsClient(url, token(for_tools=True)) as tools:

        async def is_listed():
            return "shop__pay" in await names_at(tools)

        await eventually(is_listed)
        await serve.stop(address)
        output = await call(tools, "shop__search")
        assert (output["type"], output["error"]) == ("error", "unavailable")
        assert (await call(tools, "shop__pay", call_id="c", wait=0))["status"] == "queued"
        await serve(http_app("effects"), at=address)
        assert (await call(tools, "shop__pay", call_id="c"))["type"] == "result"
    assert lines_in("effects") == ["pay"]


@pytest.mark.parametrize("handshake_only", [True, False])
async def test_a_server_over_http_is_guarded_never_called_twice_and_sees_no_token(
    shop, serve, environment, proxy, token, monkeypatch, handshake_only
):
    monkeypatch.setenv("SHOP_KEY", "the-shops-own-key")
    seen = []
    address = await serve(http_app("effects", seen, handshake_only=handshake_only))
    link = await proxy(address)
    more = 'headers = {Authorization = "Bearer ${SHOP_KEY}"}\n'
    more += 'unreviewed = ["search", "[fbrh]*", "pic*"]'
    url = await shop.start_both(over_http("shop", link.url, more), **PATIENT)
    alice = token(for_tools=True)
    async with ToolsClient(url, alice) as tools, mcp_client(url, alice) as client:
        big = {"n": 10**40 + 1}
        assert output_of(await client.call_tool("shop__search", big))["data"]["arguments"] == big
        picture = await client.call_tool("shop__picture")
        assert (picture.content[1].type, picture.content[1].data) == ("image", "AAAA")
        assert "AAAA" not in picture.content[0].text
        for name, kind, words in [
            ("shop__fail", "error", "No such order"),
            ("shop__refuse", "error", "n must be even"),
            ("shop__break", "outcome_unknown", "The ledger is gone"),
        ]:
            output = await call(tools, name)
            assert (output["type"], words in output["message"]) == (kind, True)
        async with ToolsClient(url, "") as anonymous:
            assert (await call(anonymous, "shop__search"))["type"] == "need_login"

        # Every tool calls itself read-only and idempotent. It is reviewed, and never run again.
        paying = await call(tools, "shop__pay", call_id="pay", wait=0)
        assert paying["status"] == "awaiting_review"
        hanging = asyncio.create_task(call(tools, "shop__hang", call_id="hang"))
        await eventually(lambda: "hang" in lines_in("effects"))
        link.cut()
        assert (await hanging)["type"] == "outcome_unknown"
        assert (await call(tools, "shop__hang", call_id="hang"))["type"] == "outcome_unknown"

        # A restart while the call waits loses the server's session, and not the approval.
        await serve.stop(address)
        await serve(http_app("effects", seen, handshake_only=handshake_only), at=address)
        await shop.decide_next()
        assert (await call(tools, "shop__pay", call_id="pay"))["type"] == "result"

    assert lines_in("effects") == ["search", "picture", "fail", "refuse", "break", "hang", "pay"]
    recorded = b"\n".join(seen).decode()
    assert "authorization: Bearer the-shops-own-key" in recorded
    assert alice.split(".")[2] not in recorded
    assert environment["HANDRAIL_SERVICE_KEY"] not in recorded


async def test_an_approved_call_waits_for_a_server_that_is_down(shop, serve, token):
    address = await serve(http_app("effects", names=["pay"]))
    config = over_http("shop", address, "")
    url = await shop.start_both(config, mcp_refresh_interval="100ms", **PATIENT)
    async with ToolsClient(url, token(for_tools=True)) as tools:
        started = await call(tools, "shop__pay", call_id="c", wait=0)
        await serve.stop(address)

        async def is_seen_down():
            return await shop.metric('handrail_mcp_server_up{server="shop"}') == 0

        async def is_queued():
            return (await tools.operation(started["operation_id"])).status == "queued"

        await eventually(is_seen_down)
        await shop.decide_next()
        await eventually(is_queued)
        assert "shop__pay" in await names_at(tools)
        await serve(http_app("effects", names=["pay"]), at=address)
        assert (await call(tools, "shop__pay", call_id="c"))["type"] == "result"
    assert lines_in("effects") == ["pay"]


async def test_a_waiting_call_whose_server_now_answers_401_asks_for_a_sign_in(shop, serve, token):
    address = await serve(http_app("effects", names=["pay"]))
    url = await shop.start_both(over_http("shop", address, ""), **PATIENT)
    async with ToolsClient(url, token(for_tools=True)) as tools:
        started = await call(tools, "shop__pay", call_id="c", wait=0)
        await serve.stop(address)
        await serve(Starlette(routes=[Route("/mcp", Response(status_code=401))]), at=address)
        await shop.decide_next()
        ending = await shop.ending(started["operation_id"])
    assert (ending["status"], ending["error"]) == ("failed", "input_required")


async def test_the_log_says_when_a_server_refuses_its_headers(shop, serve):
    address = await serve(Starlette(routes=[Route("/mcp", Response(status_code=401))]))
    with capture_logs() as logs:
        await shop.start(over_http("shop", address))
        await eventually(lambda: any(line["event"] == "mcp_server_down" for line in logs))
    refusal = next(line for line in logs if line["event"] == "mcp_server_refuses_headers")
    assert (refusal["server"], refusal["status"]) == ("shop", 401)


async def test_a_servers_tools_time_answers_and_callers_are_limited(shop, serve, token):
    # Each also offers one tool whose schema is wrong, which counts but is not listed.
    at_limit = await serve(http_app("effects", names=["search", "hang"], handshake_only=True))
    past_limit = await serve(http_app("effects", names=["search", "hang", "pay"]))
    more = 'unreviewed = ["*"]\nread_only = ["hang"]\nrequired_groups = ["staff"]\ntimeout = "2s"'
    config = over_http("few", at_limit, more) + over_http("many", past_limit)
    url = await shop.start(config, mcp_max_tools=3, mcp_max_event_bytes=5000, **PATIENT)
    async with ToolsClient(url, token(groups=["staff"], for_tools=True)) as tools:
        assert [name for name in await names_at(tools) if "__" in name] == [
            "few__hang",
            "few__search",
        ]
        assert (await call(tools, "few__hang"))["type"] == "error"
        # The answer holds the argument twice, and about 250 bytes more.
        assert (await call(tools, "few__search", {"n": "x" * 2300}))["type"] == "result"
        assert (await call(tools, "few__search", {"n": "x" * 2500}))["type"] == "outcome_unknown"
    async with ToolsClient(url, token(for_tools=True)) as outsider:
        assert "staff" in json.dumps(await call(outsider, "few__search"))


async def test_a_child_gets_no_secret_is_restarted_and_ends_with_the_service(
    environment, spawn, token, tmp_path
):
    config = f'[mcp.kid]\ncommand = {COMMAND}\nenv = {{OWN = "${{GIVEN}}"}}\nunreviewed = ["*"]'
    runner = await spawn(
        "tools", config, GIVEN="on purpose", STRIPE_KEY="sk-other", HANDRAIL_MCP_SERVER_WAIT="60"
    )
    async with ToolsClient(runner.url, token(for_tools=True)) as tools:
        first = (await call(tools, "kid__environment"))["data"]
        basics = {"HOME", "LOGNAME", "PATH", "SHELL", "TERM", "USER", "LC_CTYPE"}
        assert {k: v for k, v in first["variables"].items() if k not in basics} == {
            "OWN": "on purpose"
        }
        assert Path(first["folder"]) == tmp_path

        blocking = asyncio.create_task(call(tools, "kid__block"))
        await eventually(lambda: "block" in lines_in("effects"))
        beside = await call(tools, "kid__search")
        assert beside["data"]["pid"] == (await blocking)["data"]["pid"] == first["pid"]

        assert (await call(tools, "kid__crash"))["type"] == "outcome_unknown"
        second = (await call(tools, "kid__search"))["data"]["pid"]
        os.kill(second, signal.SIGKILL)
        third = (await call(tools, "kid__search"))["data"]["pid"]
    assert len({first["pid"], second, third}) == 3
    assert lines_in("effects").count("crash") == 1
    assert await runner.terminate() == 0
    assert not psutil.pid_exists(third)
    lines = [json.loads(line) for line in runner.log().splitlines()]
    assert any("forged" in line.get("text", "") for line in lines)
    assert not any(line["level"] == "forged" for line in lines)


async def test_the_filesystem_server_behind_the_documented_five_lines(
    shop, node_modules, token, tmp_path
):
    (tmp_path / "node_modules").symlink_to(node_modules)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/note.txt").write_text("Hello")
    written = tmp_path / "data/new.txt"
    config = examples_in("mcp-servers.md", "toml")[0]
    url = await shop.start_both(config, **PATIENT)
    async with (
        mcp_client(url, token(for_tools=True)) as client,
        ToolsClient(url, token(for_tools=True)) as tools,
    ):
        read = await client.call_tool("files__read_text_file", {"path": "note.txt", "head": None})
        assert output_of(read)["message"] == "Hello"

        arguments = {"path": "new.txt", "content": "Approved"}
        writing = asyncio.create_task(client.call_tool("files__write_file", arguments))
        [review] = await shop.waiting_reviews()
        assert (review.node_id, review.payload) == ("files__write_file", arguments)
        assert not written.exists()
        await shop.decide_next()
        assert not (await writing).is_error
        assert written.read_text() == "Approved"

        for provider in ("openai", "anthropic"):
            assert len(await tools.list_tools(provider, strict=True)) > 10


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("[mcp.a]", "mcp.a: give exactly one of `command` and `url`"),
        ('[mcp.a]\ncommand = ["x"]\nurl = "http://x"', "exactly one"),
        ('[mcp.a]\ncommand = "x y"', "mcp.a.command"),
        ('[mcp.a]\ncommand = ["x"]\nunreviewd = []', "mcp.a.unreviewd"),
        ('[mcp.a]\ncommand = ["x"]\nheaders = {A = "b"}', "`headers` goes with `url`"),
        ('[mcp.a]\nurl = "http://x"\nenv = {A = "b"}', "`env` goes with `command`"),
        ('[mcp.a]\nurl = "ftp://x"', "must start with http://"),
        ('[mcp.a]\nurl = "http://x"\nheaders = {A = "b\\n"}', "no header can carry"),
        ('[mcp.a]\nurl = "${UNSET_URL}"', "UNSET_URL is not set"),
        ('[mcp.a]\nurl = "http://x"\nheaders = {A = "Bearer $KEY"}', "variable as ${KEY}"),
        ('[mcp.a]\nurl = "http://x"\nheaders = {"A:" = "b"}', "not the name of a header"),
        ('[mcp.a]\nurl = "https://x"\nconnection = "c"', "no table [connection.c]"),
        ('[mcp.a]\nurl = "https://x"\nlist_as = "ann"', "`list_as` goes with `connection`"),
        ('[mcp.a__b]\ncommand = ["x"]', "mcp.a__b"),
        (f'[mcp.{"a" * 33}]\ncommand = ["x"]', "up to 32"),
    ],
)
def test_a_wrong_table_is_named(table, words):
    Path("handrail.toml").write_text(table)
    with pytest.raises(ConfigurationError, match=re.escape(words)):
        resources_of(ConfigFile.read(None))
