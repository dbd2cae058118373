"""The inbox's modules as one file, for review services on the test's own loop.

Each test has a new browser profile, and fetching over a hundred modules costs more than the rest
of most tests. A service in a process of its own serves them as they ship, as in the tests of the
tutorial and of the compose file.
"""

import shutil
from importlib.resources import files

import pytest

from handrail_cli.stack.builds import fetch
from tests.harness.servers import complete
from tests.harness.supplies import needed_by, output_of


@needed_by("_bundled_inbox")
def _esbuild():
    return complete(fetch("esbuild 0.*")) / "bin/esbuild"


@pytest.fixture(scope="session")
def _inbox_copy(tmp_path_factory):
    shipped, copy = files("handrail_review.inbox"), tmp_path_factory.mktemp("inbox")
    bundled = shutil.ignore_patterns("*.js", "*.css")
    shutil.copytree(shipped, copy, ignore=bundled, dirs_exist_ok=True)
    mains = (shipped / "static/main.js", shipped / "static/main.css")
    output_of(_esbuild(), *mains, "--bundle", "--format=esm", f"--outdir={copy / 'static'}")
    return copy


@pytest.fixture
def _bundled_inbox(_inbox_copy, monkeypatch):
    monkeypatch.setattr("handrail_review.inbox.routes.page.FOLDER", _inbox_copy)
