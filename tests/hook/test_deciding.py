"""What each client is told, against the real review service."""

import asyncio
from pathlib import Path

import pytest
from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from handrail.hook.blocked import Blocked
from handrail.hook.call import Call
from handrail.hook.clients import CLIENTS
from tests.hook.laptop import HOOK, REMOVAL, SESSION, SHELLS, answer_of, hook, input_of, reason_of

EDIT = {"command": "rm -r build/tëmp"}
ALLOW = {"hookEventName": "PreToolUse", "permissionDecision": "allow"}
TOLD = 'A reviewer edited this call in Handrail. Its input is now: {"command": "rm -r build/tëmp"}'
NOTE = "The reviewer's note: Keep the cache"
APPROVED = {
    "claude-code": {"hookSpecificOutput": ALLOW},
    "codex": None,
    "gemini": {"decision": "allow"},
}
NOTED = {
    "claude-code": {"hookSpecificOutput": ALLOW | {"additionalContext": NOTE}},
    "codex": {"hookSpecificOutput": {"hookEventName": "PreToolUse", "additionalContext": NOTE}},
    "gemini": {"decision": "allow", "systemMessage": NOTE},
}


def edited(client, told):
    if client != "gemini":
        return {"hookSpecificOutput": ALLOW | {"updatedInput": EDIT, "additionalContext": told}}
    replaced = {"hookEventName": "BeforeTool", "tool_input": EDIT}
    return {"decision": "allow", "systemMessage": told, "hookSpecificOutput": replaced}


async def approve_edit_and_reject(laptop, client):
    node = f"{client}.{SHELLS[client]}"
    running = hook(client)
    review = await laptop.decide()
    assert answer_of(await running) == APPROVED[client]
    assert (review["node_id"], review["payload"]) == (node, REMOVAL)
    assert (review["graph_exec_id"], review["agent"]) == (SESSION, "alice/laptop")
    assert review["instructions"].endswith(" wants to run a command in shop")
    assert review["context"] == {"folder": "/home/alice/shop"}
    assert (await laptop.now(review))["outcome"]["status"] == "dispatched"

    running = hook(client)
    await laptop.decide(message="Keep the cache")
    assert answer_of(await running) == NOTED[client]

    running = hook(client)
    await laptop.decide(reviewed_data=EDIT, message="Keep the cache")
    assert answer_of(await running) == edited(client, f"{TOLD}\n{NOTE}")

    running = hook(client)
    await laptop.decide(False, message="Use `make clean`, Zoë")
    assert "Rejected: Use `make clean`, Zoë" in reason_of(await running)


async def test_one_command_is_approved_edited_and_rejected_and_notes_are_passed_on(laptop):
    for client in SHELLS:
        await approve_edit_and_reject(laptop, client)

    statuses = ("COMPLETED", "COMPLETED", "COMPLETED", "TERMINATED")
    steps = await laptop.shows(*((f"{c}.{SHELLS[c]}", each) for c in SHELLS for each in statuses))
    assert [step["input_data"] for step in steps] == [REMOVAL, REMOVAL, EDIT, REMOVAL] * 3


async def test_a_call_that_is_sent_back_is_asked_for_again(laptop):
    running = hook("codex")
    first = await laptop.decide(False, revise=True, message="Only build/tëmp")
    told = "Try again with the change that its reviewer asks for: Only build/tëmp"
    assert told in reason_of(await running)
    running = hook("codex", None, EDIT)
    assert (await laptop.decide())["revises"] == first["node_exec_id"]
    assert answer_of(await running) is None


async def test_only_a_person_can_waive_the_clients_own_permissions(laptop):
    read = {"file_path": "/home/alice/shop/app.py"}
    unnamed = {"claude-code": "Read", "codex": "update_plan", "gemini": "read_file"}
    for client, tool in unnamed.items():
        assert answer_of(await hook(client, tool, read)) is None
    assert (await laptop.get("/api/review/items"))["items"] == []
    steps = await laptop.shows(*((f"{c}.{tool}", "COMPLETED") for c, tool in unnamed.items()))
    assert [step["input_data"] for step in steps] == [{}] * 3

    assert answer_of(await hook("claude-code", "Bash", {"command": "git status"})) is None
    denied = await hook("claude-code", "Bash", {"command": "git push -f"})
    assert "no-force-push" in reason_of(denied)

    running = hook("claude-code")
    await laptop.decide(auto_approve_future=True)
    await running
    assert answer_of(await hook("claude-code")) == APPROVED["claude-code"]


async def test_a_stop_blocks_what_waits_and_every_tool_after(laptop):
    running = hook("claude-code")
    await laptop.waiting()
    stop = await laptop.post("/api/stops", user_id="alice", reason="It loops")
    assert "It loops" in reason_of(await running)
    for tool in ("Read", "Bash"):
        assert "Stopped: It loops" in reason_of(await hook("claude-code", tool, {"command": "ls"}))
    await laptop.http.delete(f"/api/stops/{stop['id']}")
    assert answer_of(await hook("claude-code", "Read")) is None


async def test_an_edit_that_the_client_cannot_apply_blocks_and_is_on_record(laptop):
    running = hook("codex", None, REMOVAL | {"workdir": "/"})
    review = await laptop.decide(reviewed_data=REMOVAL, message="Keep the cache")
    assert f"only the text of `command` can change in Bash.\n{NOTE}" in reason_of(await running)
    outcome = (await laptop.now(review))["outcome"]
    assert (outcome["status"], "only the text" in outcome["message"]) == ("cancelled", True)


async def test_an_edit_runs_or_nothing_does_whatever_a_start_up_file_prints(laptop, run):
    lines = {}
    for client in SHELLS:
        (group,) = (await run(HOOK, client, "--setup")).json()["hooks"][CLIENTS[client].event]
        lines[client] = group["hooks"][0]["command"]

    async def edited_after(client, start_up, line=None):
        Path("start-up").write_text(start_up)
        options = {"input": input_of(client), "check": False, "BASH_ENV": "./start-up"}
        running = asyncio.create_task(run("bash", "-c", line or lines[client], **options))
        review = await laptop.decide(reviewed_data=EDIT, message="Keep the cache")
        return await running, (await laptop.now(review))["outcome"]["status"]

    result, outcome = await edited_after("codex", "QUIET=yes")
    assert (answer_of(result), outcome) == (edited("codex", f"{TOLD}\n{NOTE}"), "dispatched")

    in_the_background = "(while kill -0 $$ 2>&-; do sleep 0.1; done; echo Updated) &"
    for client, *noisy in (
        ["gemini", "echo Welcome"],
        ["codex", "/bin/echo 42"],
        ["codex", "printf x"],
        ["claude-code", in_the_background],
        ["gemini", "echo Welcome", f"{HOOK} gemini"],
    ):
        result, outcome = await edited_after(client, *noisy)
        assert (result.returncode, outcome) == (2, "cancelled"), noisy
        read = result.stdout if client == "gemini" else result.stderr
        assert 'again with exactly this input: {"command": "rm -r build/tëmp"}' in read
        assert NOTE in read


async def test_the_byte_that_node_writes_in_a_child_is_told_from_one_that_is_printed(laptop, node):
    client = """
    import { spawnSync } from "node:child_process";
    process.exit(spawnSync("bash", ["-c", process.argv[2]], { stdio: [0, "pipe", 2] }).status);
    """
    for start_up, status in (("", 0), ("printf x;", 2)):
        running = node(client, f"{start_up} {HOOK} gemini", input=input_of("gemini"), check=False)
        result, _ = await asyncio.gather(running, laptop.decide(reviewed_data=EDIT))
        assert result.returncode == status, result


async def test_the_input_of_a_tool_that_no_policy_names_stays_on_the_laptop(laptop, serve):
    sent = []

    async def relay(request):
        sent.append(body := await request.body())
        headers = {name: request.headers[name] for name in ("authorization", "content-type")}
        answer = await laptop.http.request(
            request.method, request.url.path, content=body, headers=headers
        )
        return Response(answer.content, answer.status_code)

    url = await serve(Starlette(routes=[Route("/{path:path}", relay, methods=["GET", "POST"])]))
    fetch = ("claude-code", "WebFetch", {"url": "https://example.org/?api_key=s3cret"})
    assert answer_of(await hook(*fetch, HANDRAIL_REVIEW_URL=url)) is None
    stop = await laptop.post("/api/stops", user_id="alice", reason="It loops")
    assert "It loops" in reason_of(await hook(*fetch, HANDRAIL_REVIEW_URL=url))
    assert b"WebFetch" in b"".join(sent)
    assert b"s3cret" not in b"".join(sent)

    await laptop.http.delete(f"/api/stops/{stop['id']}")
    assert answer_of(await hook(*fetch, "--record-inputs")) is None
    statuses = ("COMPLETED", "TERMINATED", "COMPLETED")
    steps = await laptop.shows(*(("claude-code.WebFetch", status) for status in statuses))
    assert [step["input_data"] for step in steps] == [{}, {}, fetch[2]]


@pytest.mark.parametrize(
    ("client", "tool", "edit", "cause"),
    [
        ("claude-code", "Bash", "ls", "must be an object"),
        ("claude-code", "mcp__shop__refund", {"order": [2**53 + 1]}, "round the number"),
        ("codex", "Bash", REMOVAL | {"workdir": "/tmp"}, "only the text of `command`"),
        ("codex", "apply_patch", {"command": ["a"]}, "only the text of `command`"),
    ],
)
def test_edits_that_would_not_run_as_the_reviewer_wrote_them(client, tool, edit, cause):
    with pytest.raises(Blocked, match=cause):
        CLIENTS[client].edited(Call("s", tool, REMOVAL, ""), edit)


@pytest.mark.parametrize("client", SHELLS)
def test_an_edit_may_remove_a_key_and_keep_a_large_integer(client):
    call = Call("s", "mcp__shop__refund", {"order": 2**60, "all": True}, "C:\\work\\shop\\")
    answer = CLIENTS[client].edited(call, {"order": 2**60})
    field = "tool_input" if client == "gemini" else "updatedInput"
    assert answer["hookSpecificOutput"][field] == {"order": 2**60}
    assert "note" not in str(answer)
    assert CLIENTS[client].instructions(call).endswith(" wants to use mcp__shop__refund in shop")


def test_a_long_edit_leaves_room_for_a_long_note():
    told = str(CLIENTS["claude-code"].in_place_of({"content": "a" * 20_000}, "b" * 20_000))
    assert "b" * 2000 in told
    assert len(told) < 9900
