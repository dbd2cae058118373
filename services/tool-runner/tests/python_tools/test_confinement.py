"""A worker cannot look into another process, although its user could."""

import json
import os
import sys

import pytest

# Another user may have to pass through root's folders to reach Python. It opens no process.
AS_NOBODY = [
    *("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"),
    *("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search"),
]
PEEK = """
import json, os
from handrail.tools import tool

def opens(pid, part):
    try:
        open(f"/proc/{pid}/{part}", "rb").close()
    except PermissionError:
        return False
    return True

def seen():
    others = json.loads(os.environ["OTHERS"])
    return [n for n, pid in others.items() if opens(pid, "environ") or opens(pid, "mem")]

peek = tool(name="peek", description=json.dumps(seen()))(seen)
"""
RUNNER = """
import json, os, subprocess, sys
from handrail_service.process import keeper
from handrail_tools.python_tools.messages import Load
from handrail_tools.python_tools.process import Process

assert os.getuid() != 0
with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as sibling:
    others = {"init": os.getppid(), "runner": os.getpid(), "sibling": sibling.pid}
    os.environ["OTHERS"] = json.dumps(others)
    plain = [sys.executable, "-c", "import peek; print(peek.peek.description)"]
    if sys.argv[1] == "without":
        keeper.has_landlock = lambda: False
        from handrail_service.process.confinement import confined
        confined([])
        subprocess.run(plain)
    else:
        subprocess.run(plain)
        load = Load("peek.py", os.getcwd(), sys.path, "info", False, 4096, 4096, 8)
        with Process(load, os.environ) as process:
            print(process.wait_until_loaded(60).tools[0].attributes["description"])
"""


@pytest.mark.parametrize("landlock", ["with", "without"])
async def test_a_worker_reads_no_other_process_of_its_user(run, tmp_path, landlock):
    (tmp_path / "peek.py").write_text(PEEK)
    (tmp_path / "runner.py").write_text(RUNNER)
    init = ["sh", "-c", '"$@"; exit $?', "init", sys.executable, "runner.py", landlock]

    printed = (await run(*(AS_NOBODY if os.getuid() == 0 else []), *init)).stdout

    seen = [json.loads(line) for line in printed.splitlines() if line.startswith("[")]
    if landlock == "with":
        assert seen == [["init", "runner", "sibling"], []]
    else:
        assert seen == [["init", "sibling"]]
