"""Whatever goes wrong, the hook exits with 2 and a reason, and leaves no review waiting."""

import asyncio
import io
import os
import signal
import sys
from pathlib import Path
from subprocess import PIPE

import pytest
from starlette.applications import Starlette
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse
from starlette.routing import Mount

from handrail.hook import settings
from handrail.hook.blocked import Blocked
from handrail.hook.call import MAX_INPUT_BYTES, read_call
from handrail.hook.clients import CLIENTS
from tests.harness import free_port
from tests.hook.laptop import HOOK, REMOVAL, answer_of, hook, input_of, reason_of

KEY = "hr_" + "k" * 43


def as_a_client_would_start_it():
    """A signal that this run ignores or blocks, as under nohup, would never reach the child."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, signal.SIG_DFL)


@pytest.fixture
async def start():
    processes = []

    async def start(*command, text=None, stdout=PIPE):
        pipes = {"stdin": PIPE, "stdout": stdout, "stderr": PIPE}
        process = await asyncio.create_subprocess_exec(
            *command, **pipes, preexec_fn=as_a_client_would_start_it
        )
        processes.append(process)
        if text:
            process.stdin.write(text.encode())
            process.stdin.close()
        return process

    yield start
    for process in processes:
        process.stdin.close()
        if process.returncode is None:
            process.kill()


@pytest.fixture
def impostor(serve):
    """A server that gives every request one answer, and the paths that it was asked for."""

    async def impostor(response):
        asked = []

        async def app(scope, receive, send):
            asked.append(scope["path"])
            await response(scope, receive, send)

        return await serve(Starlette(routes=[Mount("", app)])), asked

    return impostor


async def ending_of(process):
    reason = (await process.stderr.read()).decode()
    return await process.wait(), reason


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "not valid JSON"),
        pytest.param("[" * 100_000, "not valid JSON", id="deep"),
        (input_of("codex", given={"a": float("nan")}), "not valid JSON"),
        (input_of("codex", given={"a": "\ud800"}), "not valid JSON"),
        ("[]", "must be an object"),
        (input_of("gemini"), "hook_event_name is PreToolUse"),
        (input_of("codex", session_id=None), "session_id"),
        (input_of("codex", tool_name=""), "tool_name"),
        (input_of("codex", given="ls"), "tool_input"),
    ],
)
def test_bad_input_is_named(text, cause):
    with pytest.raises(Blocked, match=cause):
        read_call(io.BytesIO(text.encode()), CLIENTS["codex"].event)


@pytest.mark.parametrize(
    ("variables", "cause"),
    [
        ({"HANDRAIL_KEY": f"{KEY}\nmore"}, "must hold a key"),
        ({"HANDRAIL_KEY": "", "HANDRAIL_KEY_FILE": KEY}, "Cannot read the file"),
        ({"HANDRAIL_KEY_FILE": "key"}, "not both"),
        ({"HANDRAIL_REVIEW_URL": " "}, "HANDRAIL_REVIEW_URL is not set"),
        ({"HANDRAIL_REVIEW_URL": "localhost:1"}, "must be an address"),
    ],
)
def test_a_bad_setting_is_named_and_the_key_is_not(variables, cause, monkeypatch):
    good = {"HANDRAIL_KEY": KEY, "HANDRAIL_REVIEW_URL": "https://handrail.invalid"}
    for name, value in (good | variables).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(Blocked, match=cause) as blocked:
        settings.review_url()
        settings.key()
    assert KEY not in str(blocked.value)


async def test_bad_input_arguments_and_settings_block(run, monkeypatch):
    monkeypatch.setenv("HANDRAIL_REVIEW_URL", f"http://127.0.0.1:{free_port()}")
    monkeypatch.setenv("HANDRAIL_KEY", KEY)
    good = input_of("codex")
    for size, cause in (MAX_INPUT_BYTES + 1, "is over"), (MAX_INPUT_BYTES, "Cannot reach Handrail"):
        assert cause in reason_of(await run(HOOK, "codex", input=good.ljust(size), check=False))

    for arguments in ["", "cursor", "codex --set", "codex --timeout 0", "codex --timeout nan"]:
        assert "usage" in reason_of(await run(HOOK, *arguments.split(), input=good, check=False))

    # A project's folder does not get to choose the service.
    Path(".handrail").mkdir()
    Path(".handrail/env").write_text(f"HANDRAIL_KEY={KEY}\nHANDRAIL_REVIEW_URL=http://127.0.0.1:1")
    for variables, cause in [
        ({"HANDRAIL_KEY": None}, "HANDRAIL_KEY is not set"),
        ({"HANDRAIL_REVIEW_URL": None}, "HANDRAIL_REVIEW_URL is not set"),
        ({"HANDRAIL_REVIEW_URL": "http://[::1"}, "The hook failed: ValueError"),
    ]:
        reason = reason_of(await hook("codex", **variables))
        assert (cause in reason, KEY in reason) == (True, False), reason


async def test_answers_that_are_not_handrails(impostor):
    elsewhere, followed = await impostor(JSONResponse({}))
    answers = [
        (HTMLResponse("<h1>Sign in to the Wi-Fi</h1>"), "other than Handrail's JSON (HTTP 200)"),
        (HTMLResponse("<h1>Conflict: no_policy</h1>", 409), "(HTTP 409)"),
        (HTMLResponse("<h1>Bad gateway</h1>", 502), "unavailable (HTTP 502)"),
        (RedirectResponse(elsewhere, 302), "a redirect"),
        (JSONResponse({"personal": True, "id_prefix": "", "created_by": "a"}), "The hook failed"),
    ]
    urls = [(await impostor(response))[0] for response, _ in answers]
    runs = (hook("codex", HANDRAIL_REVIEW_URL=url, HANDRAIL_KEY=KEY) for url in urls)
    for result, (_, cause) in zip(await asyncio.gather(*runs), answers, strict=True):
        assert cause in reason_of(result)
    assert followed == []


async def test_keys_that_will_not_do_and_proxies(laptop, impostor, token):
    laptop.http.headers["Authorization"] = f"Bearer {token('root', admin=True)}"
    shared = (await laptop.post("/api/keys", agent="everyone"))["key"]
    assert "not a personal key" in reason_of(await hook("codex", HANDRAIL_KEY=shared))
    assert "Invalid key" in reason_of(await hook("codex", HANDRAIL_KEY=KEY))
    leak = {"command": f"echo {os.environ['HANDRAIL_KEY']}"}
    assert "own key" in reason_of(await hook("codex", None, leak))

    url, asked = await impostor(HTMLResponse("Forbidden", 403))
    proxied = {"http_proxy": url, "no_proxy": None, "NO_PROXY": None}
    assert answer_of(await hook("codex", "update_plan", **proxied)) is None
    assert asked == []
    remote = await hook("codex", HANDRAIL_REVIEW_URL="http://handrail.invalid", **proxied)
    assert "other than Handrail's JSON" in reason_of(remote)


async def test_its_time_out_withdraws_the_review_and_ends_any_wait(laptop, proxy, start):
    link = await proxy(laptop.url)
    link.blackhole()
    silent = hook("gemini", None, REMOVAL, "--timeout", "0.5", HANDRAIL_REVIEW_URL=link.url)
    with_no_input = await start(HOOK, "gemini", "--timeout", "0.2")
    running = hook("gemini", None, REMOVAL, "--timeout", "3")

    review = await laptop.waiting()
    assert review["expires_at"]
    assert "no decision in 3 s" in reason_of(await running)
    assert (await laptop.now(review))["resolution"] == "cancelled"
    status, reason = await ending_of(with_no_input)
    assert (status, "timed out" in reason) == (2, True)
    assert "timed out" in reason_of(await silent)


async def test_a_signal_to_it_or_to_its_shell_withdraws_the_review(laptop, start, run):
    for sent in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
        process = await start(HOOK, "codex", text=input_of("codex"))
        review = await laptop.waiting()
        process.send_signal(sent)
        status, reason = await ending_of(process)
        assert (status, sent.name in reason) == (2, True)
        assert (await laptop.now(review))["resolution"] == "cancelled"

    shell = await start("/bin/sh", "-c", '"$0" codex || exit 2', HOOK, text=input_of("codex"))
    review = await laptop.waiting()
    shell.kill()
    assert "has ended" in (await ending_of(shell))[1]
    assert (await laptop.now(review))["resolution"] == "cancelled"

    printed = (await run(HOOK, "gemini", "--setup")).json()
    line = printed["hooks"]["BeforeTool"][0]["hooks"][0]["command"]
    for sent in (signal.SIGTERM, signal.SIGHUP):
        shell = await start("/bin/sh", "-c", line, text=input_of("gemini"))
        review = await laptop.waiting()
        shell.send_signal(sent)
        status, reason = await ending_of(shell)
        assert (status, "The tool did not run" in reason) == (2, True)
        assert (await laptop.now(review))["resolution"] == "cancelled"


async def test_an_answer_that_cannot_be_written_blocks(laptop, start, run):
    reading, writing = os.pipe()
    process = await start(HOOK, "gemini", text=input_of("gemini"), stdout=writing)
    os.close(reading)
    os.close(writing)
    review = await laptop.decide(reviewed_data={"command": "ls"})
    status, reason = await ending_of(process)
    assert (status, "Broken pipe" in reason) == (2, True)
    assert (await laptop.now(review))["outcome"]["status"] == "cancelled"

    for closing in (">&-", "<&-", "2>&-"):
        line, read = f'"$0" gemini {closing}', input_of("gemini", "read_file")
        assert (await run("/bin/sh", "-c", line, HOOK, input=read, check=False)).returncode == 2


async def test_a_wait_outlasts_a_cut_and_an_approval_that_another_claimed_is_not_used(
    laptop, proxy
):
    link = await proxy(laptop.url)
    for is_taken in (False, True):
        running = hook("codex", HANDRAIL_REVIEW_URL=link.url)
        review = await laptop.waiting()
        link.refuse()
        link.cut()
        await laptop.decide()
        if is_taken:
            names = ("user_id", "graph_id", "graph_exec_id", "node_id", "node_exec_id")
            again = {name: review[name] for name in names} | {"input_data": REMOVAL, "claim": "x"}
            key = {"Authorization": f"Bearer {os.environ['HANDRAIL_KEY']}"}
            await laptop.http.post("/api/review/request", json=again, headers=key)
        link.restore()
        if is_taken:
            assert "already been used" in reason_of(await running)
            assert (await laptop.now(review))["outcome"] is None
        else:
            assert answer_of(await running) is None


async def test_it_loads_only_the_standard_library(run):
    script = """
import sys
before = set(sys.modules)
import handrail.hook.main
print(*{name.partition(".")[0] for name in sys.modules.keys() - before} - sys.stdlib_module_names)
"""
    assert (await run(sys.executable, "-c", script)).stdout.split() == ["handrail"]
