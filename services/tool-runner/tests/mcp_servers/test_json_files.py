"""The JSON of an MCP server's README, used as it is."""

import json
import re
from pathlib import Path

import pytest
from mcp.server import MCPServer

from handrail.errors import ConfigurationError
from handrail.tools import ToolsClient
from handrail_service.configuration.file import ConfigFile
from handrail_tools.mcp_servers import stdio
from handrail_tools.mcp_servers.config import read_servers
from handrail_tools.toolbox.outside import offered_among
from mcp_support import PATIENT, ROUGH_SERVER, call
from tests.harness.manual import examples_in

NAMING = 'mcp_json = "notes.json"\n'
NOTES = '{"command": "npx", "args": ["-y", "notes"]}'
OWN = {"B": "${KEY}/${env:KEY}", "KEY": "own"}
AS_TYPED = ["pa$WORD", "$ecret", "$5", "^a$", "%C3%A9", "~5", "\\d😀"]
SCRIPT = 'A=1; echo "$A $KEY ${A%.txt}"'


def servers_of(text, tables=""):
    Path("notes.json").write_bytes(text.encode())
    Path("handrail.toml").write_text(NAMING + tables)
    return read_servers(ConfigFile.read(None))


def block(**servers):
    return json.dumps({"mcpServers": servers})


@pytest.mark.parametrize(
    "text",
    [
        '{"mcpServers": {"notes": @}}',
        '\ufeff{\r\n"globalShortcut": "",\r\n"mcpServers": {"notes": @}\r\n}\r\n',
        '{"inputs": [], "servers": {"notes": @}}',
        '{"mcp": {"inputs": [], "servers": {"notes": @}}}',
        '{"context_servers": {"notes": @}}',
        '{"notes": @}',
        '  "notes": @,\n',
        '"mcpServers": {"notes": @}',
        "@",
        '// Ours\n{"servers": {/* "a": "\\d", */ "notes": @,}, // https://example.org\n}',
        '// Paste this\n"notes": @ // here',
        '{"$schema": "s", "inputs": [], "_comment": "Ours", "notes": @}',
    ],
)
def test_each_wrapping_gives_the_same_server(text):
    [(name, server)] = servers_of(text.replace("@", NOTES)).items()
    assert (name, server.command) == ("notes", ["npx", "-y", "notes"])


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ({"type": "stdio", "command": "x", "env": None, "disabled": False}, {"command": ["x"]}),
        ({"command": "x", "args": ["--port", 80, 1.5]}, {"command": ["x", "--port", "80", "1.5"]}),
        ({"command": "x", "env": {"A": True, "B": ""}}, {"env": {"A": "true", "B": ""}}),
        ({"command": "x", "env": {"A": None, "B": "b"}}, {"env": {"B": "b"}}),
        (
            {"url": "http://x/$B", "headers": {"A": "${KEY}"}, "env": OWN},
            {"url": "http://x/own/k${HOME}", "headers": {"A": "own"}, "env": {}},
        ),
        ({"command": "x", "autoApprove": ["pay"], "trust": True}, {"unreviewed": []}),
        ({"command": "x", "timeout": 60000, "tools": ["*"]}, {"timeout": None}),
        ({"type": "streamable-http", "url": "http://x/sse"}, {"url": "http://x/sse", "sse": False}),
        ({"transportType": "streamableHttp", "serverUrl": "http://x"}, {"url": "http://x"}),
        ({"httpUrl": "http://x", "headers": {"A": "${KEY}"}}, {"headers": {"A": "k${HOME}"}}),
        ({"command": "x", "gallery": True, "version": "1.0", "//": "Ours"}, {"command": ["x"]}),
        (
            {"command": "x", "args": ["A:${KEY}", "$B", "${env:KEY}"], "env": OWN},
            {"command": ["x", "A:own", "own/k${HOME}", "k${HOME}"]},
        ),
        (
            {"command": "x", "env": {"A": "${KEY}", "KEY": "~/${HOME}"}},
            {"env": dict.fromkeys(("A", "KEY"), "/home/kim//home/kim")},
        ),
        ({"command": "x", "env": {"KEY": "$KEY:a"}}, {"env": {"KEY": "k${HOME}:a"}}),
        (
            {"url": "http://x", "headers": {"A": "Bearer $KEY"}},
            {"headers": {"A": "Bearer k${HOME}"}},
        ),
        ({"command": "x", "args": AS_TYPED}, {"command": ["x", *AS_TYPED]}),
        ({"command": "sh", "args": ["-c", SCRIPT]}, {"command": ["sh", "-c", SCRIPT]}),
        (
            {"command": "~/x", "args": ["~"], "cwd": "~"},
            {"command": ["/home/kim/x", "/home/kim"], "folder": Path("/home/kim")},
        ),
        ({"type": "sse", "url": "http://x"}, {"sse": True}),
        ({"url": "http://x/sse?key=1"}, {"sse": True}),
        (
            {"command": "${env:KEY}", "args": ["${input:key}", "${KEY:-no}", "${UNSET:-a:b}"]},
            {"command": ["k${HOME}", "k${HOME}", "k${HOME}", "a:b"]},
        ),
    ],
)
def test_other_clients_keys_and_variables(written, expected, monkeypatch):
    monkeypatch.setenv("KEY", "k${HOME}")
    monkeypatch.setenv("HOME", "/home/kim")
    server = servers_of(block(notes=written))["notes"]
    assert {key: getattr(server, key) for key in expected} == expected


def test_a_tables_own_variable_comes_before_the_runners(monkeypatch):
    monkeypatch.setenv("KEY", "the runner's")
    tables = '[mcp.a]\nenv = {KEY = "a"}\n[mcp.b]\ncommand = ["${KEY}"]\nenv = {KEY = "b"}'
    servers = servers_of(block(a={"command": "${KEY}", "env": {"KEY": "${UNSET}"}}), tables)
    assert [each.command for each in servers.values()] == [["a"], ["b"]]


@pytest.mark.parametrize(
    ("written", "table", "offered"),
    [
        ({"includeTools": ["get", "pay(all)"]}, "", "get pay"),
        ({"includeTools": []}, "", ""),
        ({"includeTools": ["get", "pay"], "excludeTools": ["pay"]}, 'only = ["*"]', "get"),
        ({"tools": ["get", "pay"]}, 'only = ["p*"]', "pay"),
        ({"disabledTools": ["get"]}, 'hide = ["pay"]', "put"),
    ],
)
def test_a_tool_is_offered_only_if_neither_the_file_nor_the_table_hides_it(written, table, offered):
    server = servers_of(block(a={"command": "x"} | written), f"[mcp.a]\n{table}")["a"]
    assert offered_among(["get", "pay", "put"], "bank", server) == set(offered.split())


def test_the_manuals_example(monkeypatch):
    monkeypatch.setenv("HOME", "/home/kim")
    Path("mcp.json").write_text(*examples_in("mcp-servers.md", "json"))
    Path("handrail.toml").write_text(examples_in("mcp-servers.md", "toml")[1])
    server = read_servers(ConfigFile.read(None))["Team_memory"]
    assert (server.command[0], server.unreviewed[0]) == ("npx", "read_graph")
    assert server.env == {"MEMORY_FILE_PATH": "/home/kim/memory.jsonl"}


def test_a_table_gives_a_server_its_terms_and_secrets():
    remote = {"url": "http://x", "headers": {"authorization": "Bearer ${input:unset}", "A": "b"}}
    local = {"command": "x", "env": {"KEY": "<YOUR KEY>", "A": "b"}}
    servers = servers_of(
        block(**{"example.org/remote": remote, "My Notes": local}),
        '[mcp."example.org/remote"]\nheaders = {Authorization = "k"}\nread_only = ["get"]\n'
        '[mcp.My_Notes]\nenv = {KEY = "k"}\nrequired_groups = ["staff"]\n'
        '[mcp.own]\ncommand = ["y"]',
    )
    remote, local, own = (servers[name] for name in ("example_org_remote", "My_Notes", "own"))
    assert (remote.headers, remote.read_only) == ({"Authorization": "k", "A": "b"}, ["get"])
    assert (local.env, local.required_groups) == ({"KEY": "k", "A": "b"}, ["staff"])
    assert own.command == ["y"]


def test_a_server_that_is_turned_off_is_not_read_and_takes_no_table_from_another():
    off = {"command": "${UNSET}", "disabled": True}
    text = block(**{"a": off, "b": {"enabled": False}, "c.d": off, "c d": {"command": "x"}})
    servers = servers_of(text, '[mcp.a]\nread_only = ["*"]\n[mcp.c_d]\nrequired_groups = ["staff"]')
    assert {name: each.required_groups for name, each in servers.items()} == {"c_d": ["staff"]}


def test_any_name_becomes_a_legal_one():
    names = ["@acme/a__b_", "笔记", "日历", "n" * 32, "n" * 33, "n" * 34, "mcp", "servers", "url"]
    servers = servers_of(block(**{name: {"command": "x"} for name in names}))
    assert len(servers) == len(names)
    assert {"acme_a_b", "n" * 32, "mcp", "servers", "url"} < set(servers)
    assert all(re.fullmatch(r"(?!.*__)[\w-]{0,31}[^_]", name, re.ASCII) for name in servers)


@pytest.mark.parametrize(
    ("text", "tables", "words"),
    [
        (block(a={"command": "x", "arg": []}), "", "notes.json: mcpServers.a.arg: Extra"),
        (block(a={"command": "x", "args": "y"}), "", "mcpServers.a.args"),
        (block(a={"command": "x", "args": [{}]}), "", "mcpServers.a.args.0"),
        (block(a={"command": "x", "disabled": "true"}), "", "mcpServers.a.disabled"),
        (block(a={"command": "x", "env": {"K": "${input:a-b}"}}), "", "a.env: in K, the env"),
        (block(a={"command": "x", "env": {"K": "$SHOP_TOKEN"}}), "", "SHOP_TOKEN is not set"),
        (block(a={"command": "x", "args": ["%APPDATA%/a"]}), "", "APPDATA is not set"),
        (block(a={"command": "${command:python}"}), "", "cannot expand ${command:python}"),
        (block(a={"url": "http://x", "env": {"KEY": "k"}}), "", "a `url` takes `headers`"),
        (block(a={"command": "x", "envFile": ".env"}), "", "mcpServers.a.envFile"),
        ('{\n"command": "C:\\Users"}', "", "on line 2, write each backslash twice"),
        (block(a={"type": "ws", "url": "http://x"}), "", "mcpServers.a.type"),
        (block(a={"type": "http", "command": "x"}), "", "needs a `url`"),
        (block(a={"args": []}), "", "mcpServers.a: give exactly one of `command` and `url`"),
        (block(a="npx notes"), "", "mcpServers.a must be a JSON object"),
        (block(**{"a.b": {"command": "x"}, "a b": {"command": "y"}}), "", "both be named a_b"),
        (block(a={"command": "x"}), "[mcp.b]\nread_only = []", "a server of `mcp_json`: a"),
        ('{"mcpservers": {"a": {"command": "x"}}}', "", "mcpservers.a"),
        ('{"a": {"command": "x"}, "a": {"command": "y"}}', "", 'Duplicate key "a"'),
        ('{\n  "a": “b”}', "", 'line 2 Unexpected "“" at column 8. JSON has'),
        ("[]", "", "must be a JSON object"),
        ("{}", block(a={"command": "x"}), 'name it here: mcp_json = "mcp.json"'),
    ],
)
def test_a_wrong_file_names_its_key(text, tables, words):
    with pytest.raises(ConfigurationError, match=re.escape(words)):
        servers_of(text, tables)


async def test_servers_of_two_files_run_and_are_reviewed_unless_a_table_excuses_them(
    shop, serve, token, tmp_path, monkeypatch
):
    monkeypatch.setattr(stdio, "SECONDS_TO_EXIT", 0.1)
    old = MCPServer("old")
    old.add_tool(lambda: "Hello", name="greet")
    (tmp_path / "work").mkdir()
    program, *arguments = *ROUGH_SERVER, "environment"
    kid = {"command": program, "args": arguments, "cwd": "work", "autoApprove": ["pay"]}
    kid["env"] = {"DATA": "${workspaceFolder}/data"}
    Path("kid.json").write_text(block(**{"The Kid": kid}))
    Path("old.json").write_text(block(old={"url": await serve(old.sse_app()) + "/sse"}))
    config = 'mcp_json = ["kid.json", "old.json"]\n[mcp.The_Kid]\nunreviewed = ["env*"]\n'
    url = await shop.start_both(config + '[mcp.old]\nunreviewed = ["*"]', **PATIENT)
    async with ToolsClient(url, token(for_tools=True)) as tools:
        assert (await call(tools, "old__greet"))["message"] == "Hello"
        seen = (await call(tools, "The_Kid__environment"))["data"]
        assert Path(seen["folder"]) == tmp_path / "work"
        assert Path(seen["variables"]["DATA"]) == tmp_path / "data"
        assert (await call(tools, "The_Kid__pay", wait=0))["status"] == "awaiting_review"
