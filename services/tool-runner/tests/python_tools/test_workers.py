"""Whatever a tool does to its process harms only the calls in that worker."""

import asyncio
import json
import os

import psutil
import pytest

from handrail.errors import ConfigurationError
from handrail_tools.python_tools import memory, tool, worker
from handrail_tools.running.commands import run
from handrail_tools.running.commands.leases import Leases
from runner_support import HERE, offering
from tests.harness import eventually

WAYWARD = offering("worker_tools.py")
BOTH = f"tools = {json.dumps([str(HERE / 'worker_tools.py'), str(HERE / 'runner_tools.py')])}\n"
PING = "from handrail.tools import tool\n@tool(read_only=True)\ndef ping(): return {}\n"
OWN_WAYS = """
import asyncio, logging, math, pathlib
from handrail.tools import tool

asyncio.run(asyncio.sleep(0))
logging.getLogger().addHandler(logging.FileHandler(pathlib.Path(__file__).with_name("own.log")))

@tool(read_only=True, timeout=math.inf)
def note():
    from shop_settings import TOKEN
    logging.getLogger("httpx2").info("GET https://example.org/secret/path")
    logging.getLogger("shop").info("noted")
    return TOKEN
"""


async def pid_of(shop):
    return (await shop.call("pid"))["data"]


def has_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


async def test_a_crash_an_exit_or_a_hoard_leaves_another_files_calls_running(
    shop, capfd, monkeypatch
):
    monkeypatch.setattr(memory, "LOOKS_BETWEEN_SEARCHES", 2)
    await shop.start(BOTH, max_worker_memory="120MiB")
    bystanders = [asyncio.create_task(shop.call("slow_send")) for _ in range(5)]
    await shop.until_effects("slow_send", 5)
    first = await pid_of(shop)

    assert (await shop.call("exit_in_a_task"))["type"] == "outcome_unknown"
    assert "unexpected error" in (await shop.call("fail_without_stderr"))["message"]
    await eventually(lambda: "with nowhere to print" in capfd.readouterr().err)
    assert await pid_of(shop) == first
    hoards = [(name, "over 120 MiB") for name in ("hoard", "hoard_in_children")]
    for name, words in [("segfault", "SIGSEGV"), *hoards]:
        output = await shop.call(name)
        assert output["type"] == "outcome_unknown" and words in output["message"]
    assert await pid_of(shop) != first
    await shop.call("crash_once", id="again")
    (repeated,) = await shop.operations(limit=1)
    assert (await shop.ending(repeated["operation_id"]))["data"] == "survived"

    shop.release()
    assert all(output["success"] for output in await asyncio.gather(*bystanders))
    assert await shop.metric(f'handrail_workers_replaced_total{{entry="{HERE}/worker_') == 4


def block_before(name, shop, monkeypatch):
    """Block the loop between that tool's check and its run.

    The list that this gives gets the blocking call, and then "sent" as the run is sent.
    """
    send, blocking = tool.WorkerTool._run, []

    async def once_blocked(self, *arguments, **options):
        if self.name == name and not blocking:
            blocking.append(asyncio.create_task(shop.call("block")))
            await eventually((shop.folder / "blocking").exists)
            blocking.append("sent")
        return await send(self, *arguments, **options)

    monkeypatch.setattr(tool.WorkerTool, "_run", once_blocked)
    return blocking


async def test_a_blocked_loop_holds_up_no_other_file_and_makes_nothing_unsent_unknown(
    shop, monkeypatch
):
    monkeypatch.setattr(tool, "SECONDS_TO_BEGIN", 0.3)
    await shop.start(BOTH)
    unsent = block_before("write", shop, monkeypatch)
    waiting = await shop.begin("write")
    shop.release()
    assert (await shop.ending(await shop.begin("export")))["success"]
    monkeypatch.setattr(tool, "SECONDS_TO_ANSWER", 0.1)
    assert (await shop.call("pid"))["error"] == "unavailable"

    monkeypatch.setattr(tool, "SECONDS_TO_BEGIN", 10)
    (shop.folder / "unblocked").touch()
    assert (await unsent[0])["success"] and (await shop.ending(waiting))["success"]
    assert (shop.folder / "written").read_text() == "x"


@pytest.mark.parametrize("how", ["cancelled", "cancelled elsewhere", "timed out"])
async def test_a_write_that_is_cut_short_behind_a_blocked_loop_is_not_unknown(
    shop, monkeypatch, how
):
    if how == "timed out":
        monkeypatch.setattr(run, "SECONDS_BEFORE_ANOTHER_TRY", 0.01)
    monkeypatch.setattr(tool, "SECONDS_TO_BEGIN", 60)
    await shop.start(WAYWARD)
    name = "write_in_haste" if how == "timed out" else "write"
    blocking = block_before(name, shop, monkeypatch)
    cancel = worker.Worker.cancel

    def cancel_and_unblock(self, order_id):
        cancel(self, order_id)
        asyncio.get_running_loop().call_soon((shop.folder / "unblocked").touch)

    monkeypatch.setattr(worker.Worker, "cancel", cancel_and_unblock)
    if how == "cancelled elsewhere":
        monkeypatch.setattr(Leases, "hold_back", lambda *_: asyncio.sleep(0, False))
    call = asyncio.create_task(shop.call(name))
    await eventually(lambda: "sent" in blocking)
    (waiting,) = [each["operation_id"] for each in await shop.operations(tool_name=name)]

    if how == "cancelled":
        assert await shop.cancel(waiting) == (await shop.ending(waiting))["status"] == "cancelled"
    elif how == "cancelled elsewhere":
        await shop.cancel(waiting)

        async def is_corrected():
            return (await shop.operation(waiting))["status"] == "failed"

        await eventually(is_corrected)
    else:
        assert (await shop.ending(waiting))["status"] == "succeeded"  # At a later try.
    await asyncio.gather(call, blocking[0])
    written = shop.folder / "written"
    assert written.read_text() == "x" if how == "timed out" else not written.exists()


async def test_a_worker_with_stuck_calls_is_replaced_and_ends_with_its_children(shop, monkeypatch):
    monkeypatch.setattr(worker, "SECONDS_TO_STOP", 0.5)
    await shop.start(BOTH, max_tool_threads=2)
    family = (await shop.call("breed"))["data"]
    other = await shop.begin("outlast")
    await eventually((shop.folder / "outlasting").exists)
    for name in ("hang", "swallow"):
        assert (await shop.call(name))["type"] == "outcome_unknown"
    assert (await shop.call("misbehave_in_thread", {"how": "nan"}))["success"]

    async def is_replaced():
        return await pid_of(shop) != family[0]

    await eventually(is_replaced)
    assert not any(map(has_gone, family))
    (shop.folder / "finished").touch()
    assert (await shop.ending(other))["data"] == family[0]
    await eventually(lambda: all(map(has_gone, family)))

    family = (await shop.call("breed"))["data"]
    assert (await shop.call("hang_in_the_pool"))["type"] == "outcome_unknown"
    await eventually(lambda: all(map(has_gone, family)))


async def test_a_call_for_which_no_thread_can_be_started_waits_but_not_for_ever(shop, monkeypatch):
    monkeypatch.setattr(run, "SECONDS_BEFORE_ANOTHER_TRY", 0.01)
    await shop.start(WAYWARD, tool_away_timeout="2s")
    await shop.call("refuse_threads", {"count": 3})
    assert (await shop.ending(await shop.begin("write_in_thread")))["status"] == "succeeded"

    monkeypatch.setattr(run, "SECONDS_BEFORE_ANOTHER_TRY", 0.5)
    await shop.call("refuse_threads", {"count": 10**6})
    ending = await shop.ending(await shop.begin("write_in_thread"))
    assert (ending["status"], ending["error"]) == ("failed", "unavailable")
    assert "did not run" in ending["message"] and (shop.folder / "written").read_text() == "x"


@pytest.mark.parametrize("ending", ["terminate", "kill"])
async def test_nothing_outlives_the_runner(shop, ending):
    shop.configure(tools=WAYWARD)
    runner = await shop.spawn()
    family = (await shop.call("breed"))["data"]
    await shop.call("swallow")
    assert await getattr(runner, ending)() == (0 if ending == "terminate" else -9)
    await eventually(lambda: all(map(has_gone, family)))


async def test_results_are_cut_in_the_worker_and_a_file_becomes_a_note(shop):
    await shop.start(WAYWARD)
    many = await shop.call("rows", {"count": 150_000})
    assert many["truncated"] and many["partial"].startswith('{"data":[{"n":0}')

    attached = await shop.call("photo", {"attached": True})
    assert attached["message"] == "A cat" and attached["truncated"]
    assert [each["type"] for each in attached["attachments"]] == ["text", "image"]
    inline = await shop.call("photo", {"attached": False})
    assert inline["data"]["caption"] == "A cat" and "left out" in inline["data"]["png"]
    assert len(str([attached, inline])) < 2000

    for nested in (True, False):
        assert (await shop.call("pay_each", {"nested": nested}))["type"] == "outcome_unknown"
    assert (await shop.call("judge", {"word": "x"}))["error"] == "internal_error"


@pytest.mark.usefixtures("cold_workers")
async def test_a_worker_has_none_of_the_runners_secrets_or_sockets_and_joins_its_trace(
    shop, monkeypatch, capfd
):
    ours = {"SHOP_TOKEN": "for the tools", "HOOK_TOKEN": "for the file", "COPY": f"a {shop.key}"}
    for name, value in ours.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(tool.tracing, "current", lambda: f"00-{'a' * 32}-{'b' * 16}-01")
    webhook = '[[webhook]]\nurl = "http://127.0.0.1/${HOOK_TOKEN}/${RUNNER_FOLDER}${HOME}"'
    await shop.start(WAYWARD + webhook)

    seen = (await shop.call("look_around"))["data"]

    secrets = ("JWT_SECRET", "SERVICE_KEY", "DATABASE_URL", "AMQP_URL", "STREAM_URL")
    withheld = {"HOOK_TOKEN", "COPY", *(f"HANDRAIL_{name}" for name in secrets)}
    missing = {name for name in os.environ.keys() - seen["environment"] if "_TEST_" not in name}
    assert missing == withheld
    assert (seen["sockets"], seen["trace"]) == (0, "a" * 32)
    assert not {"structlog", "sqlalchemy", "starlette"} & set(seen["modules"])  # All slow to load.
    logged = await eventually(lambda: capfd.readouterr().err)
    assert json.loads(logged.splitlines()[-1])["event"] == "looked around"


async def test_a_saved_file_replaces_its_worker_and_a_broken_one_is_told(shop):
    (shop.folder / "answer.py").write_text("ANSWER = 1")
    (shop.folder / "one.py").write_text("from answer import ANSWER\n" + PING.format("ANSWER"))
    (shop.folder / "two.py").write_text("from one import ping\nprint('loading')")
    await shop.start('tools = ["two.py", "one.py"]', watch_tools=True)

    async def answers(**expected):
        return expected.items() <= (await shop.call("ping")).items()

    assert await answers(data=1)
    (shop.folder / "one.py").write_text("from answer import ANSWER\n1 / 0")
    await eventually(lambda: answers(error="unavailable"))
    (shop.folder / "answer.py").write_text("ANSWER = 22")
    (shop.folder / "one.py").write_text("from answer import ANSWER\n" + PING.format("ANSWER"))
    await eventually(lambda: answers(data=22))


@pytest.mark.parametrize(
    "source, words",
    [
        ("def f():\n    1 / 0\nf()", r"(?s)one.py: ZeroDivisionError.*Traceback.*line 2, in f"),
        ("import os\nos._exit(3)", "one.py: its worker crashed .*status 3"),
        (PING.format(1), "Two tools are named 'ping'"),
    ],
)
@pytest.mark.usefixtures("cold_workers")
async def test_a_file_that_cannot_load_stops_the_start_and_leaves_no_worker(shop, source, words):
    (shop.folder / "one.py").write_text(source)
    (shop.folder / "two.py").write_text(PING.format(2))
    before = set(psutil.Process().children())
    with pytest.raises(ConfigurationError, match=words):
        await shop.start('tools = ["one.py", "two.py"]')
    assert set(psutil.Process().children()) <= before


@pytest.mark.usefixtures("cold_workers")
async def test_a_file_may_use_a_loop_and_its_own_logging_as_it_loads(shop, monkeypatch, capfd):
    monkeypatch.setenv("SHARED_TOKEN", "for both")
    (shop.folder / "shop_settings.py").write_text("import os\nTOKEN = os.environ['SHARED_TOKEN']")
    (shop.folder / "own_ways.py").write_text(OWN_WAYS)
    await shop.start(
        'tools = ["own_ways.py"]\n[[webhook]]\nurl = "http://127.0.0.1/${SHARED_TOKEN}"'
    )

    assert (await shop.call("note"))["data"] == "for both"

    assert (shop.folder / "own.log").read_text() == "noted\n"
    logged = await eventually(lambda: capfd.readouterr().err)
    assert json.loads(logged.splitlines()[-1])["event"] == "noted" and "secret/path" not in logged
