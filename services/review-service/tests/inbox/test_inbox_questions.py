"""Answering questions in a real browser."""

from playwright.async_api import expect

from inbox_desk import check_screen, confirm, press, visit

DELIVERY = {
    "type": "object",
    "required": ["when", "insured"],
    "properties": {
        "when": {"type": "string", "title": "Day of delivery", "minLength": 3},
        "insured": {"type": "boolean"},
        "parcels": {"type": "integer", "default": 1},
    },
}


async def test_a_question_is_answered_in_text_or_with_a_no(desk):
    await desk.start()
    await desk.ask("q", "Which <b>order</b>?", "order", kind="question")
    page = await desk.open("customer-1", "/reviews/q")
    review = page.get_by_role("region", name="Review", exact=True)
    await expect(review).to_contain_text("The questionWhich <b>order</b>?")
    await expect(review.get_by_role("button", name="Edit")).to_have_count(0)
    await press(review, "Answer")
    await expect(page.get_by_role("alert")).to_have_text("Fill this in.")
    await page.keyboard.type("1042")
    await press(review, "Answer")
    await confirm(page, "Answer")

    assert (await desk.review("q"))["payload"] == "1042"
    await expect(review).to_contain_text("The answer1042")
    await expect(review).not_to_contain_text("has not reported")

    await desk.ask("ship", "Ship?", "order", kind="question", edit_schema={"type": "boolean"})
    await visit(page, "/reviews/ship")
    await page.get_by_label("Your answer").select_option("No")
    await press(page, "Answer")
    await confirm(page, "Answer")
    assert (await desk.review("ship"))["payload"] is False
    await expect(page.locator(".actions")).to_have_text("Answered by customer-1.")
    await expect(page.locator("main")).not_to_contain_text("pproved")


async def test_a_form_is_filled_in_by_one_person_and_confirmed_by_another(desk, node_modules):
    await desk.start()
    await desk.ask("q", {"amount": 900}, kind="question", edit_schema=DELIVERY)
    first = await desk.open("finance-1", "/reviews/q")
    second = await desk.open("finance-2", "/reviews/q")
    day = first.get_by_label("Day of delivery")
    await first.get_by_label("Insured").select_option("No")
    await day.fill("Mo")
    await expect(first.get_by_role("alert")).to_contain_text("is too short")
    await check_screen(first, node_modules)
    await day.fill("Monday")
    await press(first, "Answer")
    await confirm(first, "Answer")
    await expect(first.locator(".review")).to_contain_text("You answered. It waits for others.")

    await expect(second.get_by_label("Day of delivery")).to_have_value("Monday")
    await press(second, "Answer")
    await confirm(second, "Answer")
    review = await desk.review("q")
    answer = {"when": "Monday", "insured": False, "parcels": 1}
    assert (review["status"], review["payload"]) == ("APPROVED", answer)
