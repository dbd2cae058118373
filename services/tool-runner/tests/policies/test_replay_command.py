"""`handrail policy replay` with both services: reviews, and calls that had none, in one order."""

from pathlib import Path

from fact_support import TOOLS, open_shop

ALLOW_REFUNDS = """
[[policy]]
name = "refunds"
nodes = ["refund"]
action = "allow"
"""
DRAFT = f"""
[[mark]]
name = "shipped"
nodes = ["ship"]

[[policy]]
name = "after-shipping"
nodes = ["refund"]
when = "marks.shipped"

[[policy]]
name = "far"
nodes = ["ship"]
when = 'data.city != "OSLO"'
action = "deny"

[[policy]]
name = "near"
nodes = ["ship"]
action = "allow"
{ALLOW_REFUNDS}
"""


async def test_a_draft_judges_unreviewed_calls_and_the_reviews_after_them(
    shop, monkeypatch, handrail
):
    await open_shop(shop, monkeypatch, config=TOOLS + ALLOW_REFUNDS)
    refund = "refund", {"order": "A-17", "amount": 1}
    for call in (refund, ("ship", {"boxes": 2, "city": "rome"}), refund, ("ship", {"boxes": 2})):
        await shop.call(*call, session_id="run")
    await shop.call(*refund, session_id="run")

    Path("draft.toml").write_text(DRAFT)
    arguments = ("--config", "draft.toml", "--since", "1h", "--user", "root", "--json")
    found = (
        await handrail("policy", "replay", *arguments, HANDRAIL_REVIEW_URL=shop.review_url)
    ).json()
    assert [each["would_be"]["policy"] for each in found["items"]] == [
        *("far", "near", "after-shipping")
    ]
    assert (found["judged"], len(found["not_replayed"])) == (5, 1)
