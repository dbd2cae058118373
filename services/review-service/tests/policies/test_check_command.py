"""`handrail policy check` on totals, stages, facts and examples."""

import json
from pathlib import Path

import pytest

from tests.harness.commands import invoke

FILE = """
[[total]]
name = "refunded"
nodes = ["refund"]
sum = "data.amount"
per = ["agent"]
window = "24h"

[[policy]]
name = "over-budget"
nodes = ["refund"]
when = "totals.refunded > 2000 || data.amount > facts.paid"
stages = [{reviewers = ["group:leads"]}, {reviewers = ["group:finance"], quorum = 2}]

[[policy]]
name = "small"
nodes = ["refund"]
when = "data.amount <= 500"
action = "allow"

[[example]]
node = "refund"
data = {amount = 499}
facts = {paid = 600}
totals = {refunded = 2495}
expect = "over-budget"
"""
SAMPLE = ("--node", "refund", "--data", '{"amount": 499}')
PAID = ("--facts", '{"paid": 600}')


def check(*flags, text=FILE, fails=False):
    Path("handrail.toml").write_text(text)
    return invoke("policy", "check", *flags, fails=fails).output


def test_it_lists_totals_and_counts_examples():
    printed = check()
    assert "is valid: 2 policies, 1 total, 1 example that holds" in printed
    assert "the sum of `data.amount` for each `agent` over 1d" in printed
    assert json.loads(check("--json"))["examples"][0]["expect"] == "over-budget"


def test_it_explains_a_sample_by_its_facts_and_totals():
    alone = check(*SAMPLE, *PAID)
    assert "totals.refunded is 499, with no other request" in alone and "Meets small" in alone
    over = (*SAMPLE, *PAID, "--totals", '{"refunded": 2000.01}')
    assert "review by 1 of group:leads, then 2 of group:finance" in check(*over)
    answer = json.loads(check(*over, "--json"))
    assert (answer["totals"], answer["stages"][1]["quorum"]) == ({"refunded": 2000.01}, 2)
    assert "there are no facts" in check(*SAMPLE) and "give --facts" in check(*SAMPLE)
    negative = check("--node", "refund", "--data", '{"amount": -1}', *PAID)
    assert "totals.refunded is unknown, as `data.amount` is negative" in negative


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (
            (*SAMPLE, "--totals", '{"refund": 1}'),
            "no total named 'refund'; the totals are refunded",
        ),
        ((*SAMPLE, "--totals", '{"refunded": "1,000"}'), "refunded must be a number"),
        ((*SAMPLE, "--totals", "5"), "--totals: must be a JSON object"),
        ((*SAMPLE, "--facts", "[]"), "--facts: must be a JSON object"),
        (PAID, "needs --node"),
    ],
)
def test_a_wrong_sample_is_refused_by_name(flags, words):
    assert words in check(*flags, fails=True)


@pytest.mark.parametrize(
    ("right", "wrong", "key"),
    [
        ('name = "refunded"', 'name = "re-funded"', "total.0.name"),
        ('["refund"]\nsum', '["refnd"]\nsum', "total.0.nodes"),
        ('sum = "data.amount"', 'sum = "data.amount +"', "total.0.sum"),
        ('sum = "data.amount"', 'sum = "amount"', "total.0.sum"),
        ('sum = "data.amount"', 'sum = "totals.refunded"', "total.0.sum"),
        ('sum = "data.amount"', 'summ = "data.amount"', "total.0.summ"),
        ('per = ["agent"]', 'per = "agent"', "total.0.per"),
        ('per = ["agent"]', 'per = ["agent", "customer"]', "total.0.per.1"),
        ('window = "24h"', 'window = "32d"', "total.0.window"),
        ('window = "24h"', 'window = "a day"', "total.0.window"),
        ('window = "24h"', "", "total.0"),
        ('window = "24h"', "window = 24", "total.0.window"),
        ('window = "24h"', 'window = "24"', "total.0.window"),
        ("[[total]]", "[total]", "total"),
        ("totals.refunded >", "totals.refund >", "policy.0.when"),
        ('{reviewers = ["group:leads"]}', "{}", "policy.0.stages.0.reviewers"),
        ('"group:leads"', '"leads"', "policy.0.stages.0.reviewers.0"),
        ("quorum = 2", "quorum = 0", "policy.0.stages.1.quorum"),
        ("quorum = 2", "qourum = 2", "policy.0.stages.1.qourum"),
        ("stages = [", "quorum = 2\nstages = [", "policy.0"),
        ('expect = "over-budget"', 'expect = "small"', "example.0.expect"),
        ('expect = "over-budget"', "", "example.0"),
        ("{refunded = 2495}", "{refund = 2495}", "example.0.totals.refund"),
        ("{refunded = 2495}", '{refunded = "2495"}', "example.0.totals.refunded"),
        ("facts = {paid = 600}", "facts = 600", "example.0.facts"),
        ("{amount = 499}", "{amount = nan}", "example.0"),
        ('node = "refund"', 'nodes = ["refund"]', "example.0.nodes"),
    ],
)
def test_a_wrong_file_names_its_key(right, wrong, key):
    assert f"handrail.toml: {key}:" in check(text=FILE.replace(right, wrong), fails=True)
