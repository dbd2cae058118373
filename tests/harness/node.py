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
_OLDEST = 20


def _has_node():
    if not (shutil.which("node") and shutil.which("npm")):
        return False
    version = subprocess.check_output(["node", "--print", "process.versions.node"], text=True)
    return int(version.split(".")[0]) >= _OLDEST


@needed_by("node_modules")
def install_node_packages():
    """Put Node.js on PATH and bring node_modules up to date, fetching what is missing."""
    if not _has_node():
        programs = complete(fetch("nodejs 22.*")) / "bin"
        os.environ["PATH"] = f"{programs}{os.pathsep}{os.environ['PATH']}"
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
