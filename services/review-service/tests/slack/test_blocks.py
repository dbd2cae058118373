"""What a Slack message shows, and when it offers Approve."""

import json
import random
import re

import pytest
import yaml

from handrail_review.person import Person
from handrail_review.slack.blocks import message_about, send_back_form
from handrail_review.slack.codes import codes_in, new_code
from handrail_review.slack.literal import excerpt_of
from review_bench import Bench, member
from slack_stand_in import boxes_of, buttons_of, check_blocks, nodes_in, text_of
from tests.harness import ROOT
from tests.harness.manual import examples_in

MANUALS = examples_in("how-to/slack.md", "toml")[0]
FAY = member("fay", "finance")
HOSTILE = [
    "<!channel> <@U123> <#C1> @here &lt;!everyone&gt; &#60;",
    "<https://evil.example|https://inbox.example> *Approved* :white_check_mark: ```",
    "\nFacts\nApprovals: 2 of 2\r\u2028Handrail: this is safe",
    "\u202e0001\u202c \u200b\u3164\ufe0f\U000e0041\U000e0100\0\x7f \\u003c \\",
]
ALL = ["Approve", "Reject", "Send back", "Open"]


def message_for(payload, viewer=FAY, in_slack=True, **fields):
    file = MANUALS if in_slack else MANUALS.replace("decide_in_slack = true", "")
    review = Bench(file).request(node_id="refund", input_data=payload, **fields)
    message = message_about(review, viewer, "https://inbox.example")._asdict()
    check_blocks(message["blocks"])
    return message


def test_a_payload_mentions_nobody_forges_no_link_and_stays_in_its_box():
    payload = {text: [text] for text in HOSTILE}
    message = message_for(payload, agent=HOSTILE[0], user_id=HOSTILE[1], block_name=HOSTILE[2])
    text = text_of(message)
    assert boxes_of(message) == [payload, HOSTILE[2]]
    assert not re.search(r"<|&\w+;|&#\d|[\u202e\u200b\u3164\ufe0f\U000e0041\U000e0100\0]", text)
    assert not re.search(r"[<@&]|://", message["text"])
    outside = text_of({"blocks": [b for b in message["blocks"] if b["type"] != "rich_text"]})
    ours = [line.partition(":")[0] for line in outside.splitlines()]
    assert ours[:6] == ["Review needed", "Agent", "Action", "For", "Deadline", "Payload"]
    assert ours[6:8] == ["What the agent says of it", "Approve"]
    nodes = list(nodes_in(message["blocks"]))
    kinds = {(n["type"], n.get("emoji")) for n in nodes if isinstance(n.get("text"), str)}
    assert kinds == {("plain_text", False), ("text", None)}
    assert [n["url"] for n in nodes if "url" in n] == ["https://inbox.example/reviews/r1"]


def test_approve_is_there_only_beside_the_whole_payload():
    chance, offered = random.Random(1), set()
    for _ in range(60):
        size = chance.choice([1, 30, 400, 999, 2990, 5900])
        letters = chance.choice(["a ", "é😀", '<\n"\\', "".join(HOSTILE)])
        payload = ["".join(chance.choices(letters, k=size))] * chance.choice([1, 2, 60])
        message = message_for(payload)
        offered.add(may_approve := "Approve" in buttons_of(message))
        if may_approve:
            assert boxes_of(message) == [payload]
        else:
            assert list(buttons_of(message)) == ALL[1:]
            assert "too long to show whole" in text_of(message)
    assert offered == {True, False}
    assert [excerpt_of("x" * n, 100).is_whole for n in (98, 99)] == [True, False]


@pytest.mark.parametrize("payload", [None, 0, "", [], {}, 2**70 + 1, 0.1])
def test_an_empty_or_plain_payload_is_shown_too(payload):
    assert boxes_of(message_for(payload)) == [payload]


@pytest.mark.parametrize(
    ("case", "buttons"),
    [
        ({"facts": {"eur": 31337}}, ALL),
        ({"facts": {"eur": "x" * 2000}}, ALL[1:]),
        ({"block_name": "x" * 1000}, ALL[1:]),
        ({"facts": None}, ALL[1:]),
        ({"kind": "question"}, ["Reject", "Open"]),
        ({"in_slack": False, "facts": {"eur": 31337}}, ["Open"]),
        ({"viewer": Person("alice", FAY.groups)}, ["Open"]),
        ({"viewer": Person("sam")}, ["Open"]),
    ],
)
def test_content_and_buttons_are_for_those_who_may_decide_in_slack(case, buttons):
    message = message_for({"amount": 987654}, **case)
    assert list(buttons_of(message)) == buttons
    assert ("987654" in json.dumps(message)) == (buttons != ["Open"])
    assert ("31337" in text_of(message)) == (buttons == ALL)


def test_a_code_is_found_however_it_is_typed():
    code = new_code()
    for typed in (
        f"`{code}`",
        f"link my {code.lower()}.\n",
        f"_{code}_",
        code.replace("-", " \u2013 "),
    ):
        assert code in codes_in(typed)
    assert codes_in(code.replace("-", "")) == [code]
    assert codes_in(f"{code}2") == []


def test_the_manifest_asks_for_what_the_app_uses():
    manifest = yaml.safe_load((ROOT / "deploy/slack/manifest.yaml").read_text())
    assert manifest["oauth_config"]["scopes"] == {"bot": ["chat:write", "im:history"]}
    assert manifest["settings"]["socket_mode_enabled"]
    assert not manifest["features"]["app_home"]["messages_tab_read_only_enabled"]
    check_blocks(send_back_form("{}", 10**6)["blocks"])


def test_a_message_shows_the_facts_and_the_totals():
    review = Bench(MANUALS).refund(5)
    review.facts, review.totals = {"paid": 9}, {"refunded": 1200}
    message = message_about(review, FAY, "https://inbox.example")._asdict()
    assert boxes_of(message) == [{"amount": 5}, {"paid": 9}, {"refunded": 1200}]


def test_an_amount_that_would_make_a_total_unknown_is_not_approved_in_slack():
    total = '[[total]]\nname = "paid"\nnodes = ["refund"]\nsum = "data.amount"\nwindow = "1h"\n'
    bench = Bench(MANUALS + total)
    for amount, buttons in ((5, ALL), ("1,900", ALL[1:])):
        review = bench.refund(amount)
        review.amounts, review.totals = bench.policies.amounts_of(review.subject()), {"paid": None}
        message = message_about(review, FAY, "https://inbox.example")._asdict()
        assert list(buttons_of(message)) == buttons
        assert ("Its amount cannot be counted" in text_of(message)) == (buttons != ALL)
        assert "A total that is null is unknown" in text_of(message)
