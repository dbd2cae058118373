"""Chromium, driven by Playwright."""

import pytest

from tests.harness.chromium import find_or_fetch
from tests.harness.supplies import needed_by

_chromium = needed_by("_running_browser")(find_or_fetch)
_QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
_THRIFTY = [
    "--in-process-gpu",
    "--enable-features=NetworkServiceInProcess2",
    # All the pages of a context share one process.
    "--disable-site-isolation-trials",
    "--renderer-process-limit=1",
    # No page lives long enough to repay an optimizing compiler.
    "--js-flags=--no-turbofan --no-maglev --no-flush-bytecode --min-semi-space-size=16",
]
_IS_AS_NEW = "navigator.onLine && String(Date.now).includes('native code')"


class Browser:
    """Lends contexts to one test after another, since a new one costs as much as a short test.

    A blank page keeps each one's process alive, with its fonts and compiled scripts.
    """

    def __init__(self, chromium):
        self._chromium = chromium
        self._spare, self._lent = [], []

    async def new_page(self, viewport=None, color_scheme=None, **context_options):
        """A page with no cookies, which shares those that it gets only with its own context."""
        if context_options:
            context = await self._new_context(**context_options)
        else:
            context = self._spare.pop() if self._spare else await self._new_lasting_context()
            self._lent.append(context)
        page = await context.new_page()
        if viewport:
            await page.set_viewport_size(viewport)
        if color_scheme:
            await page.emulate_media(color_scheme=color_scheme)
        return page

    async def _new_context(self, **options):
        return await self._chromium.new_context(ignore_https_errors=True, **options)

    async def _new_lasting_context(self):
        context = await self._new_context()
        await context.new_page()
        return context

    async def tidy(self):
        """Close all that a test has opened, and any context whose clock or network it changed."""
        while self._lent:
            context = self._lent.pop()
            blank, *others = context.pages
            for page in others:
                await page.close()
            if await blank.evaluate(_IS_AS_NEW):
                await context.clear_cookies()
                await context.clear_permissions()
                self._spare.append(context)
        for context in self._chromium.contexts:
            if context not in self._spare:
                await context.close()


@pytest.fixture(scope="session")
async def _running_browser():
    from playwright.async_api import async_playwright, expect

    expect.set_options(timeout=30_000)
    async with async_playwright() as playwright:
        options = {"executable_path": _chromium(), "args": _QUIET + _THRIFTY}
        async with await playwright.chromium.launch(**options) as chromium:
            yield Browser(chromium)


@pytest.fixture
async def browser(_running_browser, _bundled_inbox):
    yield _running_browser
    await _running_browser.tidy()


@pytest.fixture
async def page(browser):
    return await browser.new_page()
