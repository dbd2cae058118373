"""Keeps a contributor's settings out of tests, and keeps CI from skipping any."""

import os
import signal

import pytest


@pytest.fixture(autouse=True)
def _away_from_real_settings(monkeypatch, tmp_path):
    for name in list(os.environ):
        if name.startswith("HANDRAIL_") and not name.startswith(
            ("HANDRAIL_TEST_", "HANDRAIL_CACHE")
        ):
            monkeypatch.delenv(name)
    # The checkout holds .handrail/env while `make dev` runs.
    monkeypatch.chdir(tmp_path)


@pytest.fixture(autouse=True, scope="session")
def _ctrl_c_reaches_children():
    # A shell's background job ignores SIGINT, and so would every program that a test starts.
    if signal.getsignal(signal.SIGINT) is signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _hang_up_reaches_children():
    # `handrail serve` blocks SIGHUP as it starts, and an earlier test may have run it in here.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGHUP])


def _refuse_skip(report, node):
    if report.skipped and os.environ.get("CI") == "true" and not node.get_closest_marker("docker"):
        report.outcome = "failed"
        report.longrepr = f"Only tests marked `docker` may be skipped in CI: {report.longrepr}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return _refuse_skip((yield), item)


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report(collector):
    return _refuse_skip((yield), collector)
