"""What the tests of the Agents and Reports pages share."""

import asyncio
from contextlib import asynccontextmanager

from playwright.async_api import expect

from inbox_desk import check_fit, check_screen, press, set_text_size, unroute

WIDE_AND_LIGHT = {"color_scheme": "light", "viewport": {"width": 1280, "height": 800}}
NARROW_AND_DARK = {"color_scheme": "dark", "viewport": {"width": 320, "height": 640}}


async def send(desk, token, method, path, body=None):
    bearer = {"Authorization": f"Bearer {token}"}
    return await desk.http.request(method, desk.url + path, json=body, headers=bearer)


async def as_admin(desk, method, path, body=None):
    response = await send(desk, desk.token("admin"), method, path, body)
    assert response.is_success, response.text
    return response.json()


async def listed(desk, path):
    return (await as_admin(desk, "GET", path))["items"]


async def open_as_auditor(desk, token, path, **options):
    page = await desk.new_page(**options)
    await page.goto(f"{desk.url}{path}#token={token('auditor', auditor=True)}")
    return page


async def open_dialog(within, page, name):
    await press(within, name)
    await expect(dialog := page.get_by_role("dialog")).to_be_visible()
    return dialog


@asynccontextmanager
async def losing_answers(page, path, to=lambda request: request.method != "GET"):
    """Handrail carries out the requests that `to` picks, and the page never hears of it."""
    lost = []

    async def lose(route):
        if not to(route.request):
            return await route.fallback()
        lost.append(await route.fetch())
        return await route.abort()

    await page.route(f"**{path}*", lose)
    yield
    await unroute(page, f"**{path}*")
    assert lost


async def _change_look(page, color_scheme, viewport, text_size=16):
    # At once, so that the page is drawn once.
    await asyncio.gather(
        page.emulate_media(color_scheme=color_scheme),
        page.set_viewport_size(viewport),
        set_text_size(page, text_size),
    )
    await expect(page.locator("html")).to_have_css("font-size", f"{text_size}px")


async def check_both_looks(page, node_modules, with_sidebar=False):
    """A page that was on the narrow phone is left there, and any other is left wide."""
    looks = [NARROW_AND_DARK, WIDE_AND_LIGHT]
    if page.viewport_size == NARROW_AND_DARK["viewport"]:
        looks.reverse()
    for look in looks:
        if look is NARROW_AND_DARK:
            await _change_look(page, **look, text_size=24)
            await check_fit(page)
        await _change_look(page, **look)
        await check_screen(page, node_modules, with_sidebar)
