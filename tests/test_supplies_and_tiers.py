"""What `make test` does before and around the tests: fetching, and keeping the tiers apart."""

import os
import signal
import sys
from pathlib import Path

import pytest

from handrail.errors import HandrailError
from tests.harness import ROOT, chromium, eventually
from tests.release.source import variables_for

TIERS = """
import socket, subprocess, pytest

@pytest.fixture
def database_url(): pass

def test_pure(): pass
def test_names_a_server(database_url): pass
@pytest.mark.integration
def test_says_so(): subprocess.run("true")

def test_starts_a_process(): subprocess.run("true")
def test_listens(): socket.create_server(("127.0.0.1", 0))
def test_connects(): socket.socket(socket.AF_UNIX).connect("no-such-socket")
def test_asks_late(request): request.getfixturevalue("database_url")
@pytest.mark.domain
def test_is_pinned(database_url): pass
"""
SUPPLIES = """
import time, pytest
from handrail.errors import HandrailError
from tests.harness.supplies import needed_by

slow = needed_by("tmp_path")(lambda: time.sleep(1.2) or "fetched")
unneeded = needed_by("capsys")(lambda: open("unneeded", "w"))
@needed_by("tmp_path")
def absent(): raise HandrailError("Install it by hand")

@pytest.mark.timeout(1)
def test_slow(tmp_path): assert slow() == "fetched"
def test_absent(tmp_path): absent()
"""
ENDLESS = """
import os, pathlib, time, pytest

@pytest.fixture(scope="session")
def note():
    note = pathlib.Path(f"{os.getsid(0)}.session")
    yield note
    note.write_text("torn down")

@pytest.mark.parametrize("_", range(2))
def test_endless(note, _): note.touch(); time.sleep(100)
"""


@pytest.fixture
def pytest_with(run):
    async def pytest_with(plugin, tests, *options):
        Path("test_it.py").write_text(tests)
        plugins = ["--disable-plugin-autoload", "-p", "timeout", "-p", f"tests.harness.{plugin}"]
        command = [sys.executable, "-m", "pytest", *plugins, *options, "test_it.py"]
        return (await run(*command, check=False, PYTHONPATH=ROOT)).stdout

    return pytest_with


async def test_a_domain_test_cannot_reach_outside_its_process(pytest_with):
    printed = await pytest_with("tiers", TIERS, "-m", "domain")
    assert "4 failed, 1 passed, 2 deselected" in printed and "1 error" in printed
    for deed in ("start a process", "listen on a port", "open a connection", "use the fixture"):
        assert f"A domain test may not {deed}" in printed
    assert "2 passed, 6 deselected" in await pytest_with("tiers", TIERS, "-m", "integration")


async def test_fetching_takes_no_tests_time_and_fails_only_those_that_need_it(pytest_with):
    printed = await pytest_with("supplies", SUPPLIES)
    assert "1 failed, 1 passed" in printed and "test_absent - Failed: Install it by hand" in printed
    assert not Path("unneeded").exists()


@pytest.mark.integration
def test_with_no_way_to_a_browser_each_cause_is_named(monkeypatch, tmp_path):
    monkeypatch.setenv("HANDRAIL_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(sys, "executable", "no-such-python")
    causes = r"(?s)Install one of chromium-headless-shell.*With Playwright:.*With apt:.*apt-get"
    with pytest.raises(HandrailError, match=causes):
        chromium.find_or_fetch()


async def test_a_clone_without_the_release_is_told_how_to_get_it(run, tmp_path):
    await run("git", "init", tmp_path)
    with pytest.raises(HandrailError, match="run `git fetch --unshallow`"):
        variables_for("0000000", tmp_path)


async def test_ctrl_c_reaches_each_worker_in_its_own_session(launch):
    Path("test_it.py").write_text(ENDLESS)
    plugins = ["--disable-plugin-autoload", "-p", "xdist", "-p", "tests.harness.workers"]
    running = await launch(sys.executable, "-m", "pytest", *plugins, "-n", 2, PYTHONPATH=ROOT)
    await eventually(lambda: len(list(Path().glob("*.session"))) == 2)
    os.killpg(running.pid, signal.SIGINT)
    assert await running.wait() == pytest.ExitCode.INTERRUPTED
    assert [file.read_text() for file in Path().glob("*.session")] == ["torn down"] * 2
