"""Using a page with no pointer."""

import pytest
from playwright.async_api import expect

from inbox_desk import UNTIL_SETTLED

MOST_TAB_STOPS = 60
NEXT_KEY = """([control]) => {
    if (control === document.activeElement) return null;
    const place = control && document.activeElement.compareDocumentPosition(control);
    return place & Node.DOCUMENT_POSITION_PRECEDING ? "Shift+Tab" : "Tab";
}"""
HAS_RING = "([control]) => getComputedStyle(control).outlineStyle !== 'none'"


async def tab_to(control):
    await expect(control).to_be_visible()
    for _ in range(MOST_TAB_STOPS):
        if not (key := await control.evaluate_all(NEXT_KEY)):
            return
        await control.page.keyboard.press(key)
    pytest.fail(f"Tab does not reach {control}")


async def activate(control):
    await tab_to(control)
    assert await control.evaluate_all(HAS_RING)
    await control.page.keyboard.press("Enter")


async def type_in(field, text):
    await tab_to(field)
    await field.page.keyboard.type(text)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


async def answer(dialog, name):
    """Press a dialog's button, once a second Enter no longer counts as a slip."""
    await dialog.evaluate(UNTIL_SETTLED)
    await activate(button(dialog, name))
