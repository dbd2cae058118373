"""Running the `handrail` command and other programs, without blocking the test's loop."""

import asyncio
import json
import os
from dataclasses import dataclass

import pytest
from click.testing import CliRunner
from structlog.testing import capture_logs

from handrail_cli.main import main
from handrail_cli.stack.child import Child
from tests.harness import HANDRAIL
from tests.harness.forks import Fork, ForkedChild


@dataclass
class Result:
    returncode: int
    stdout: str
    stderr: str

    def json(self):
        return json.loads(self.stdout)


def environment_with(changes):
    merged = {**os.environ, "PYTHONUNBUFFERED": "1", **changes}
    return {name: str(value) for name, value in merged.items() if value is not None}


async def run_program(*command, input=None, check=True, cwd=None, **extra_env):
    __tracebackhide__ = True
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *map(str, command),
        stdin=pipe,
        stdout=pipe,
        stderr=pipe,
        cwd=cwd,
        env=environment_with(extra_env),
    )
    try:
        stdout, stderr = await process.communicate((input or "").encode())
    finally:
        if process.returncode is None:
            process.kill()
    return _checked(Result(process.returncode, stdout.decode(), stderr.decode()), command, check)


def _checked(result, command, check):
    __tracebackhide__ = True
    if check and result.returncode:
        pytest.fail(f"{command} exited with {result.returncode}\n{result.stdout}\n{result.stderr}")
    return result


def invoke(*arguments, fails=False, **options):
    """The `handrail` command, in this process. It needs a thread if a service shares the loop."""
    # That service's log would mix with the command's output.
    with capture_logs():
        result = CliRunner().invoke(main, arguments, catch_exceptions=False, **options)
    assert bool(result.exit_code) is fails, result.output
    return result


async def stop_and_show(children):
    """Pytest prints what a fixture printed only if its test failed."""
    await asyncio.gather(*(child.stop() for child in children))
    for child in children:
        print(f"--- {child.log_file}\n{child.log()[-10_000:]}")


@pytest.fixture
def run():
    return run_program


@pytest.fixture
def handrail(tmp_path_factory):
    async def handrail(*arguments, input="", check=True, **extra_env):
        __tracebackhide__ = True
        folder = tmp_path_factory.mktemp("command")
        stdin, stdout, stderr = (folder / name for name in ("stdin", "stdout", "stderr"))
        stdin.write_text(input)
        fork = Fork(list(map(str, arguments)), environment_with(extra_env), stdout, stderr, stdin)
        try:
            await asyncio.to_thread(fork.join)
        finally:
            fork.kill()
        return _checked(
            Result(fork.exitcode, stdout.read_text(), stderr.read_text()), arguments, check
        )

    return handrail


@pytest.fixture
async def launch(tmp_path_factory):
    children = []

    async def launch(*command, **extra_env):
        kind = ForkedChild if command[: len(HANDRAIL)] == HANDRAIL else Child
        child = kind("program", tmp_path_factory.mktemp("program"))
        children.append(child)
        child.launch([str(word) for word in command], environment_with(extra_env))
        return child

    yield launch
    await stop_and_show(children)
