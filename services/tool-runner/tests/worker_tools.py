"""Tools that harm their own process, or look around it."""

import asyncio
import base64
import ctypes
import logging
import multiprocessing
import os
import random
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator

from handrail.models import ToolResponseBase
from handrail.tools import ToolContext, tool

FOLDER = Path(os.environ["RUNNER_FOLDER"])


def _wait_for(name):
    while not (FOLDER / name).exists():
        time.sleep(0.01)


@tool(read_only=True)
async def pid():
    return os.getpid()


@tool(read_only=True)
async def refuse_threads(count: int):
    start = threading.Thread.start

    def start_later(thread):
        nonlocal count
        if (count := count - 1) >= 0:
            raise RuntimeError("can't start new thread")
        start(thread)

    threading.Thread.start = start_later


@tool
def write_in_thread():
    with (FOLDER / "written").open("a") as file:
        file.write("x")


@tool
async def segfault():
    ctypes.string_at(0)


@tool(idempotent=True)
async def crash_once():
    if not (FOLDER / "crashed").exists():
        (FOLDER / "crashed").touch()
        os._exit(70)
    return "survived"


@tool
async def exit_in_a_task():
    async def leave():
        sys.exit(1)

    await asyncio.create_task(leave())


@tool
async def block():
    (FOLDER / "blocking").touch()
    _wait_for("unblocked")


@tool
async def write():
    with (FOLDER / "written").open("a") as file:
        file.write("x")


@tool(timeout=0.2)
async def write_in_haste():
    with (FOLDER / "written").open("a") as file:
        file.write("x")


@tool(timeout=0.2)
def hang():
    time.sleep(600)


@tool(timeout=0.2)
async def hang_in_the_pool():
    await asyncio.to_thread(time.sleep, 600)


@tool(timeout=0.2)
async def swallow():
    while True:
        with suppress(asyncio.CancelledError):
            await asyncio.sleep(600)


@tool(is_long_running=True)
def outlast():
    (FOLDER / "outlasting").touch()
    _wait_for("finished")
    return os.getpid()


@tool
def hoard():
    held = b"x" * 130 * 1024**2
    time.sleep(30)
    return len(held)


@tool
def hoard_in_children():
    hoarding = "import time; held = b'x' * 62 * 1024**2; time.sleep(30)"
    for child in [subprocess.Popen([sys.executable, "-c", hoarding]) for _ in range(2)]:
        child.wait()


@tool
def fail_without_stderr():
    logging.getLogger().addHandler(logging.StreamHandler())
    sys.stderr.close()
    raise ValueError("with nowhere to print")


@tool
def breed():
    forked = multiprocessing.Process(target=time.sleep, args=[600])
    forked.start()
    return [os.getpid(), forked.pid, subprocess.Popen(["sleep", "600"], start_new_session=True).pid]


@tool(read_only=True)
async def rows(count: int):
    return [{"n": n} for n in range(count)]


@tool(read_only=True)
async def photo(attached: bool):
    picture = random.Random(1).randbytes(800 * 1024)
    data = base64.b64encode(picture).decode()
    if not attached:
        mail = f"Content-Type: image/png\n\n{base64.encodebytes(picture).decode()}"
        return {"caption": "A cat", "png": base64.urlsafe_b64encode(picture).decode(), "mail": mail}
    images = [{"type": "image", "mimeType": "image/png", "data": each} for each in (data, "AAAA")]
    return ToolResponseBase(type="result", message="A cat", attachments=images)


@tool
def pay_each(nested: bool):
    def payments():
        yield "paid"
        raise ConnectionError

    return {"payments": payments()} if nested else map(int, ["1", "x"])


@tool(read_only=True)
async def judge(word: Annotated[str, AfterValidator(lambda word: {}[word])]): ...


@tool(read_only=True)
async def look_around(context: ToolContext):
    from opentelemetry import trace

    logging.getLogger("shop").warning("looked around")
    sockets = 0
    for file in Path("/proc/self/fd").iterdir():
        with suppress(OSError):
            sockets += f"[{file.stat().st_ino}]" in _internet_sockets()
    trace_id = trace.get_current_span().get_span_context().trace_id
    seen = {"environment": dict(os.environ), "sockets": sockets, "trace": f"{trace_id:032x}"}
    return seen | {"modules": list(sys.modules)}


def _internet_sockets():
    lines = Path("/proc/net/tcp").read_text().splitlines()[1:]
    return {f"[{line.split()[9]}]" for line in lines}
