"""Chromium, driven by Playwright."""

import shutil
import subprocess
import sys

import pytest

# The first has no window of its own to draw, and costs far less.
_PROGRAMS = ("chromium-headless-shell", "chromium", "google-chrome")
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def _chromium():
    """The Chromium on PATH, or None for Playwright's own, which is then downloaded."""
    found = next(filter(None, map(shutil.which, _PROGRAMS)), None)
    if not found:
        install = [sys.executable, "-m", "playwright", "install", "--only-shell", "chromium"]
        subprocess.run(install, check=True)
    return found


@pytest.fixture(scope="session")
async def _running_browser(_chromium):
    from playwright.async_api import async_playwright, expect

    expect.set_options(timeout=30_000)
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=_chromium, args=_QUIET)
        yield browser
        await browser.close()


@pytest.fixture
async def browser(_running_browser):
    yield _running_browser
    for context in _running_browser.contexts:
        await context.close()


@pytest.fixture
async def page(browser):
    # A context made this way can open further pages, which share its cookies.
    return await (await browser.new_context()).new_page()
