"""A shell for the manual's examples. Its `handrail` is forked, since a cold start takes a second.

That command runs in the test's own folder, and prints only once it has ended.
"""

import asyncio
import json
import os
import sys
from contextlib import closing
from pathlib import Path

import pytest

HANDS_IT_OVER = """#!{python} -IS
import json, os, socket, sys
with socket.create_connection(("127.0.0.1", {port})) as test:
    test.sendall(json.dumps([sys.argv[1:], sys.stdin.read(), dict(os.environ)]).encode() + b"\\n")
    result = json.load(test.makefile())
sys.stdout.write(result["stdout"])
sys.stderr.write(result["stderr"])
sys.exit(result["returncode"])
"""


@pytest.fixture
async def shell(run, handrail, tmp_path_factory):
    """`await shell(script, **options)` is `run` for a script, which stops at its first failure."""

    async def run_command(reader, writer):
        with closing(writer):
            arguments, stdin, variables = json.loads(await reader.readline())
            result = await handrail(*arguments, input=stdin, check=False, **variables)
            writer.write(json.dumps(vars(result)).encode())

    command = tmp_path_factory.mktemp("bin") / "handrail"
    path = os.pathsep.join(
        map(str, [command.parent, Path(sys.executable).parent, *os.get_exec_path()])
    )

    async def shell(script, program="sh", **options):
        return await run(program, "-ec", script, **{"PATH": path} | options)

    with closing(await asyncio.start_server(run_command, "127.0.0.1", limit=2**24)) as server:
        port = server.sockets[0].getsockname()[1]
        command.write_text(HANDS_IT_OVER.format(python=sys.executable, port=port))
        command.chmod(0o700)
        yield shell
