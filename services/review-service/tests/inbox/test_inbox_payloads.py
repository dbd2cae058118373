"""Payloads in a real browser: shown as they are, and changed only as the reviewer says."""

import json
import re

from playwright.async_api import expect

from inbox_desk import confirm, press, visit

BIG = 9007199254740993
MARKUP = '<img src="/x" onerror="document.title=1"><script>document.title=1</script>'


async def test_digits_and_key_order_survive_display_socket_form_json_and_diff(desk):
    payload = {"z": 1, "2": BIG, "1": 10**40 + 1, "__proto__": {"a": 1.5}, "note": "a\r\nb\0"}
    await desk.start()
    page = await desk.open("customer-1")
    await desk.ask("form", payload, "mail")
    await page.locator(".row a").click()
    await expect(page.locator(".payload dt")).to_have_text(
        ["Z", "2", "1", "__proto__", "A", "Note"]
    )
    await expect(page.locator(".payload")).to_contain_text(str(BIG))
    await page.locator(".timeline summary").click()
    await expect(page.locator(".timeline")).to_contain_text(str(BIG))
    await press(page, "JSON")
    assert await page.locator(".payload pre").text_content() == json.dumps(payload, indent=2)

    await press(page, "Edit")
    await page.get_by_label("Z", exact=True).fill("0.1234567890123456789")
    await expect(page.get_by_role("alert")).to_contain_text("more digits than can be kept")
    await press(page, "Review changes")
    await expect(page.get_by_role("dialog")).to_have_count(0)
    await page.get_by_label("Z", exact=True).fill("2")
    await press(page, "Review changes")
    await confirm(page)
    assert json.dumps((await desk.review("form"))["payload"]) == json.dumps(payload | {"z": 2})

    await desk.ask("json", payload, "mail")
    await page.locator(".row a").click()
    await press(page, "Edit")
    await press(page, "JSON")
    box = page.get_by_label("The request as JSON")
    text = await box.input_value()
    await box.fill('{"a": 1,\n"a": 2}')
    await expect(page.get_by_role("alert")).to_have_text('Line 2: "a" appears twice')
    await box.fill("null")
    await press(page, "Review changes")
    await expect(page.get_by_role("alert")).to_have_text("Fill this in.")
    await box.fill(text.replace(str(BIG), str(BIG - 1)))
    await press(page, "Review changes")
    await expect(page.locator("dialog .changes")).to_have_text(f"2was {BIG}becomes {BIG - 1}")
    await confirm(page)
    edited = (await desk.review("json"))["payload"]
    assert json.dumps(edited) == json.dumps(payload | {"2": BIG - 1})


async def test_the_form_follows_the_schema_and_a_refused_edit_is_kept(desk):
    line = {"type": "object", "properties": {"sku": {"type": "string"}, "n": {"type": "integer"}}}
    schema = {
        "type": "object",
        "$defs": {"Line": line},
        "required": ["amount", "memo"],
        "properties": {
            "amount": {"type": "number", "maximum": 50, "description": "In euros."},
            "speed": {"enum": ["slow", "fast"]},
            "gift": {"type": "boolean"},
            "memo": {"anyOf": [{"type": "string"}, {"type": "null"}]},
            "coupon": {"type": "string"},
            "lines": {"type": "array", "items": {"$ref": "#/$defs/Line"}},
        },
    }
    payload = {"amount": 5, "gift": False, "memo": "hi", "lines": [{"sku": "a", "n": 1}]}
    await desk.start()
    await desk.ask("r", payload, "order", edit_schema=schema)
    page = await desk.open("customer-1", "/reviews/r")
    await press(page, "Edit")
    await expect(page.get_by_label("Amount")).to_have_accessible_description(
        "In euros. Must be at most 50."
    )
    await page.get_by_label("Amount").fill("51")
    await expect(page.get_by_role("alert")).to_have_text("This must be at most 50.")
    await page.get_by_label("Speed").select_option("fast")
    await page.get_by_label("Gift").select_option("Yes")
    await page.get_by_label("Memo").fill("")
    await press(page, "Add an item")
    await page.get_by_label("Sku").last.fill("b")
    await press(page, "Remove item 1")
    await press(page, "Review changes")
    await expect(page.get_by_label("Amount")).to_be_focused()

    await page.get_by_label("Amount").fill("49.95")
    await press(page, "Review changes")
    await confirm(page)
    expected = {"amount": 49.95, "gift": True, "memo": None, "lines": [{"sku": "b"}]}
    assert (await desk.review("r"))["payload"] == expected | {"speed": "fast"}


async def test_hostile_text_stays_text_and_nothing_is_hidden_silently(desk):
    payload = {
        "to": "pay\u202egro.live",
        MARKUP: MARKUP,
        "amount\u200b": "10\U000e0041 ",
        "body": "x" * 1500 + "THE END",
        "fits": "y" * 1500,
        "lines": list(range(101)),
    }
    await desk.start()
    id = f"a/b?c#%41 {MARKUP}"
    await desk.ask(id, payload, MARKUP, block_name=MARKUP + "\u2066", context=MARKUP)
    page = await desk.open("customer-1")
    await page.locator(".row a").click()
    await page.reload()

    shown = page.locator(".payload")
    marks = ["U+202E", "U+200B", "U+E0041", "space"]
    await expect(shown.locator("mark")).to_have_text(marks)
    await expect(page.get_by_role("alert")).to_contain_text("normally invisible")
    await expect(shown).to_contain_text(MARKUP)
    notes = ["7 more characters not shown. Show more", "1 more item not shown. Show more"]
    await expect(shown.locator(".more")).to_have_text(notes)
    for note in notes:
        await press(shown, note)
    await expect(shown).to_contain_text(re.compile("THE END.*Item 101"))

    await press(page, "Edit")
    await expect(page.get_by_label("To", exact=True)).to_have_value(r'"pay\u202egro.live"')
    await press(page, "Review changes")
    assert not re.search("[\u202e\u2066\u200b]", await page.locator("body").text_content())
    await expect(page.locator("body img, body script")).to_have_count(0)
    await confirm(page)
    assert (await desk.review(id))["was_edited"] is False

    # Even a mistake in the page could not turn text into markup.
    blocked = "try { document.body.innerHTML = '<i>' } catch (error) { error.name }"
    assert await page.evaluate(blocked) == "TypeError"
    await page.close()
    desk.crashes[:] = [crash for crash in desk.crashes if "TrustedHTML" not in str(crash)]


async def test_odd_payloads_and_ids_can_be_opened_edited_and_approved(desk):
    await desk.start()
    page = await desk.open("customer-1")
    for id, before, after in [("..", "text", "other"), ("n", 7, 8), ("list", [[]], [[], 1])]:
        await desk.ask(id, before, "mail")
        await page.locator(".row a").click()
        if id == "..":
            await page.reload()
        await press(page, "Edit")
        await expect(page.locator(".editor .form")).to_be_visible()
        await press(page, "JSON")
        await page.get_by_label("The request as JSON").fill(json.dumps(after))
        await press(page, "Review changes")
        await confirm(page)
        assert (await desk.call("GET", "/items?limit=1"))["items"][0]["payload"] == after

    await visit(page, "/reviews/missing")
    await expect(page.get_by_text("No such review")).to_be_visible()
