"""Node.js, and the npm packages that tests/node/package.json pins.

`python -m tests.harness.node PROGRAM ...` runs Node, npm or one of those packages' programs.
"""

import fcntl
import os
import secrets
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from handrail_cli.stack.builds import fetch
from tests.harness import ROOT
from tests.harness.commands import run_program
from tests.harness.servers import complete
from tests.harness.supplies import needed_by, output_of, say

FOLDER = ROOT / "tests/node"
_OLDEST = (20, 3)
_FIRST_TO_RUN_TYPESCRIPT = (22, 18)


def _has_node(oldest=_OLDEST):
    if not (shutil.which("node") and shutil.which("npm")):
        return False
    version = subprocess.check_output(["node", "--print", "process.versions.node"], text=True)
    return tuple(map(int, version.split(".")[:2])) >= oldest


def _fetched_programs():
    return complete(fetch("nodejs 22.*")) / "bin"


@needed_by("node_modules")
def install_node_packages():
    """Put Node.js on PATH and bring node_modules up to date, fetching what is missing."""
    if not _has_node():
        os.environ["PATH"] = f"{_fetched_programs()}{os.pathsep}{os.environ['PATH']}"
    installed = FOLDER / "node_modules/.installed"
    with (FOLDER / "package.json").open() as manifest:
        fcntl.flock(manifest, fcntl.LOCK_EX)
        wanted = manifest.read()
        if not installed.exists() or installed.read_text() != wanted:
            options = ["--no-package-lock", "--no-audit", "--no-fund", "--ignore-scripts"]
            say(f"Installing the npm packages of {manifest.name} into {installed.parent}")
            installed.unlink(missing_ok=True)
            output_of("npm", "install", *options, cwd=FOLDER)
            installed.write_text(wanted)
    return installed.parent


@pytest.fixture(scope="session")
def node_modules():
    return install_node_packages()


@needed_by("recent_node")
def _find_recent_node():
    return "node" if _has_node(_FIRST_TO_RUN_TYPESCRIPT) else _fetched_programs() / "node"


@pytest.fixture(scope="session")
def recent_node(node_modules):
    """A Node.js that runs TypeScript files, and that version 7 of `ai` accepts."""
    return _find_recent_node()


@pytest.fixture
def node(node_modules, tmp_path):
    async def node(script, *arguments, **options):
        # An ES module looks for packages beside itself alone, so the script is copied there.
        folder = tmp_path / f"node-{secrets.token_hex(4)}"
        folder.mkdir()
        (folder / "node_modules").symlink_to(node_modules)
        if isinstance(script, Path):
            copy = shutil.copy(script, folder)
        else:
            copy = folder / "script.mjs"
            copy.write_text(script)
        return await run_program("node", copy, *arguments, **options)

    return node


if __name__ == "__main__":
    modules, failure = install_node_packages.outcome
    if failure:
        sys.exit(failure)
    os.environ["PATH"] = f"{modules / '.bin'}{os.pathsep}{os.environ['PATH']}"
    os.execvp(sys.argv[1], sys.argv[1:])
