"""The sample agent: a support desk that settles one complaint."""

import json
from collections.abc import Callable

import handrail

COMPLAINT = {"order": "A-1042", "complaint": "The lamp arrived with a cracked shade.", "paid": 120}

OFFER_SCHEMA = {
    "type": "object",
    "properties": {
        "order": {"type": "string", "title": "Order"},
        "amount": {"type": "number", "title": "Amount to refund", "exclusiveMinimum": 0},
        "reply": {"type": "string", "title": "Reply to the customer"},
    },
    "required": ["order", "amount", "reply"],
}


def settle(run: handrail.Run, say: Callable[[str], None]) -> None:
    with run.step("draft_offer", COMPLAINT) as step:
        step.output = draft = {
            "order": COMPLAINT["order"],
            "amount": COMPLAINT["paid"],
            "reply": "We are sorry about the lamp. Your refund is on its way.",
        }

    try:
        with run.review(
            "make_offer",
            draft,
            instructions="Make this offer to the customer",
            edit_schema=OFFER_SCHEMA,
            context=COMPLAINT,
        ) as offer:
            how = "as it was drafted" if offer == draft else "with your edit"
            say(f"The offer was approved {how}: {json.dumps(offer, ensure_ascii=False)}")
    except handrail.AlreadyUsed as earlier:
        # The stack was restarted. Making the offer only prints it, so it is safe to go on.
        offer = earlier.review.payload

    refund = {"order": offer["order"], "amount": offer["amount"]}
    result = run.call_tool("demo_refund", refund, context=COMPLAINT)
    run.output = result.data or result.message
    if result.success:
        say(f"Refunded, once: {json.dumps(result.data, ensure_ascii=False)}")
    else:
        say(f"The refund ended as {result.type}: {result.message}")
