"""Using a page with no pointer."""

import pytest
from playwright.async_api import expect

MOST_TAB_STOPS = 60
HAS_FOCUS = "element => element === document.activeElement"
HAS_RING = "element => getComputedStyle(element).outlineStyle !== 'none'"


async def tab_to(control):
    await expect(control).to_be_visible()
    for _ in range(MOST_TAB_STOPS):
        if await control.evaluate(HAS_FOCUS):
            return
        await control.page.keyboard.press("Tab")
    pytest.fail(f"Tab does not reach {control}")


async def activate(control):
    await tab_to(control)
    assert await control.evaluate(HAS_RING)
    await control.page.keyboard.press("Enter")


async def type_in(field, text):
    await tab_to(field)
    await field.page.keyboard.type(text)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def answer(dialog, name):
    """Press a dialog's button, once a second Enter no longer counts as a slip."""
    await expect(dialog).not_to_contain_class("settling")
    await activate(button(dialog, name))
