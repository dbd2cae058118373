import shutil
from pathlib import Path

import pytest

from tests.harness.node import install_node_packages
from tests.harness.supplies import empty, locked, needed_by, output_of, say
from tests.hook.conftest import laptop, policies

__all__ = ["laptop", "policies"]

MANIFEST = Path(__file__).with_name("package.json")


@needed_by("outside_packages")
def _install():
    install_node_packages()
    with locked("outside") as folder:
        installed = folder / ".installed"
        if not installed.exists() or installed.read_text() != MANIFEST.read_text():
            say(f"Installing the npm packages of {MANIFEST} into {folder}")
            empty(folder)
            shutil.copy(MANIFEST, folder)
            output_of("npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", cwd=folder)
            shutil.copy(MANIFEST, installed)
    return folder / "node_modules"


@pytest.fixture(scope="session")
def outside_packages(node_modules):
    return _install()
