"""Reading policies, and what they make of a request."""

import json
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from condition_support import DECIMAL, holds, seeded, subject
from handrail.errors import ConfigurationError
from handrail_review.policies.policy import Policy
from handrail_review.policies.reading import read_policies
from handrail_service.cel import schema_walk
from handrail_service.configuration.file import ConfigFile
from review_desk import REFUNDS

HEAD = '[[policy]]\nname = "p"\nnodes = ["refund"]\n'


def read(text):
    path = Path("handrail.toml")
    path.write_bytes(text.encode())
    return read_policies(ConfigFile.read(path))


@pytest.mark.parametrize(
    ("when", "a", "expected"),
    [
        ("data.a > 500", 500, False),
        ("data.a > 500", 500.01, True),
        ("data.a > 500.5", 501, True),
        ("data.a == 500", 500.0, True),
        ("data.a * 2 > 5", 2.6, True),
        ("data.a * 1.5 > 5", 4, True),
        ("data.a / 2 > 2", 5, True),
        ("data.a % 2 == 1", 5, True),
        ("data.a[0] * data.a[1] > 7 && '3' == \"3\"", [3, 2.5], True),
        ("size(data.a) / 2 == 1", [1, 2], True),
        ("data.a > 9007199254740992", 9007199254740993, True),
        ("data.a * data.a > 0", 2**62, None),
        ("data.a > 0", 2**63 - 1, True),
        ("data.a == 18446744073709551616.0", 2**64 + 1, None),
        ("data['a'][0] < 20", [-(10**400)], None),
        ("has(data.b) || user_id == 'alice'", 10**400, True),
        ("data.a > 500", "600", None),
        ("data.a > 500", None, None),
        ("data.b > 500", 1, None),
        ("data.a", 1, None),
        ("data.a.exists(x, x.endsWith('.exe'))", ["a.txt", "b\0.exe"], True),
        ("data.a.matches('^[a-z]+$') && graph_id + node_id == 'shoprefund'", "abc", True),
        ("timestamp(data.a).getFullYear() == 2030", "2030-01-02T00:00:00Z", True),
    ],
    ids=lambda value: str(value)[:40],
)
def test_a_condition_holds_fails_or_cannot_be_evaluated(when, a, expected):
    assert holds(when, {"a": a}) is expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("500.00", False),
        ("5E+2", False),
        (" 1_000 ", True),
        ("500.00000000000000000001", True),
        ("499.99999999999999999999", False),
        ("1e999999999", None),
        ("NaN", None),
        ("lots", None),
    ],
)
def test_a_string_that_may_be_a_number_is_one(text, expected):
    line = {"properties": {"price": DECIMAL, "code": {"type": "string"}}}
    lines = {"anyOf": [{"items": {"$ref": "#/$defs/Line"}}, {"$ref": "#/properties/lines"}]}
    schema = {"properties": {"lines": lines}, "$defs": {"Line": line}}
    data = {"lines": [{"price": text, "code": "007"}]}
    assert (
        holds("data.lines[0].code == '007' && data.lines[0].price > 500", data, schema) is expected
    )


def test_a_schema_too_complex_to_read_fails_closed(monkeypatch):
    assert schema_walk.MAX_STEPS == 1_000_000
    monkeypatch.setattr(schema_walk, "MAX_STEPS", 10_000)
    schema = {"items": {"anyOf": [{} for _ in range(200)]}}
    assert holds("true", ["1"] * 40, schema) is True
    assert holds("true", ["1"] * 60, schema) is None


@seeded
@given(st.integers(-(2**70), 2**70) | st.floats(-1e6, 1e6), st.integers(-(2**40), 2**40))
def test_a_comparison_is_right_or_fails_closed(amount, bound):
    unknown = [None] if abs(amount) >= 2**63 else []
    assert holds(f"data.a > {bound}", {"a": amount}) in [amount > bound, *unknown]


def test_what_cannot_be_evaluated_fails_closed():
    for action, met in {"review": "p", "deny": "p", "allow": None}.items():
        verdict = read(f'{HEAD}when = "data.amount < 5"\naction = "{action}"').judge(subject({}))
        assert (verdict.terms.policy, verdict.action) == (met, action if met else "deny")


def test_an_average_just_over_the_bound_is_reviewed():
    rest = '[[policy]]\nname = "rest"\nnodes = ["refund"]\naction = "allow"'
    policies = read(f'{HEAD}when = "data.total / size(data.items) > 500"\n{rest}')
    for total, action in {1001: "review", 1000: "allow"}.items():
        assert policies.judge(subject({"total": total, "items": [1, 2]})).action == action


def test_nodes_are_globs_and_unnamed_ones_are_the_owners():
    policies = read('[[policy]]\nname = "p"\nnodes = ["files__*", "pay?"]\naction = "allow"')
    nodes = ["files__read", "pay1", "Files__read", "pay"]
    actions = [policies.judge(subject({}, node_id=node)).action for node in nodes]
    assert actions == ["allow", "allow", "review", "review"]


def test_an_edit_moves_up_the_file_and_never_down():
    def after_edit(policies, own, before, after):
        verdict = policies.judge_edit(own, subject({"amount": before}), subject({"amount": after}))
        return verdict.action, verdict.terms.policy

    policies = read(REFUNDS)
    large, other = (policies.judge(subject({"amount": amount})).terms for amount in (900, 10))
    assert after_edit(policies, other, 10, 900) == ("review", "large")
    assert after_edit(policies, other, 10, 0.5) == ("review", "other")
    assert after_edit(policies, large, 900, 10) == ("review", "large")
    assert after_edit(policies, large, 900, 1e6) == ("deny", "never")
    assert after_edit(read(REFUNDS.replace('"other"', '"new"')), other, 10, 900)[1] == "large"

    easier = f'{HEAD}when = "data.amount < 50"\n{REFUNDS}'
    assert after_edit(read(easier), large, 900, 10) == ("review", "large")
    assert after_edit(read(easier.replace('"large"', '"new"')), large, 900, 10)[1] == "large"


@pytest.mark.parametrize(
    ("lines", "named"),
    [
        ("quorom = 2", "policy.0.quorom"),
        ('quorum = "2"', "policy.0.quorum"),
        ("quorum = 0", "policy.0.quorum"),
        ("quorum = 2", "quorum is 2"),
        ('quorum = 2\nreviewers = ["user:a", "user:a"]', "quorum is 2"),
        ('reviewers = ["finance"]', "policy.0.reviewers.0"),
        ('reviewers = ["group: finance"]', "policy.0.reviewers.0"),
        ('action = "approve"', "policy.0.action"),
        ('action = "allow"\nreviewers = ["user:a"]', "reviewers has no effect"),
        ("allow_owner = false", "allow_owner"),
        ('expires_in = "soon"', "policy.0.expires_in"),
        ('escalate_after = "1h"', "escalate_to"),
        ('expires_in = "1h"\nescalate_after = "1h"\nescalate_to = ["user:a"]', "shorter"),
        ('when = "data.amount >"', "policy.0.when: is not valid CEL"),
        ('when = "amount > 5"', "uses 'amount'"),
        ('when = "data.to.lower() == 1"', "unknown function 'lower'"),
        (f'when = "{"1+" * 2048}1"', "over 4096 characters"),
        (HEAD, "another policy is named 'p'"),
    ],
    ids=lambda value: value[:30],
)
def test_a_wrong_key_is_named(lines, named):
    with pytest.raises(ConfigurationError) as refusal:
        read(HEAD + lines)
    assert named in str(refusal.value)


def test_a_word_in_intended_changes_no_policy():
    assert read(f'{REFUNDS}intended = ["refnd"]').rankings == read(REFUNDS).rankings


def test_a_bom_crlf_and_addresses_change_no_policy():
    terms = [policy.terms for policy in read(REFUNDS).all]
    windows = read("\ufeff" + REFUNDS.replace("\n", "\r\n"))
    assert [policy.terms for policy in windows.all] == terms
    notifying = read(f'{REFUNDS}notify = ["json://secret"]').all[-1]
    assert notifying.terms == terms[-1]
    assert "secret" not in repr(notifying) + notifying.model_dump_json()


CEL_WORDS = [
    *"()[]{}.,?:+-*/%<!'\"\\\0é",
    "data",
    ".a",
    "1",
    "2.5",
    "1u",
    "1e-3",
    "&&",
    " in ",
    "r'",
]
EXPRESSIONS = st.lists(st.sampled_from(CEL_WORDS), max_size=8).map("".join)
VALUES = st.recursive(
    st.sampled_from(["refund", "*", "[", "user:a", "group:b", "allow", "1h", "1e999", ""])
    | EXPRESSIONS
    | st.integers()
    | st.floats()
    | st.booleans(),
    lambda values: st.lists(values, max_size=2),
    max_leaves=3,
)


@settings(seeded, max_examples=400)
@given(
    st.dictionaries(st.sampled_from([*Policy.model_fields, "x"]), VALUES, max_size=3)
    | st.fixed_dictionaries({"when": EXPRESSIONS}),
    st.just("") | st.text(max_size=10),
)
def test_any_file_is_read_or_refused_by_name(keys, rubbish):
    table = {"name": "p", "nodes": ["refund"]} | keys
    lines = (f"{key} = {json.dumps(value)}" for key, value in table.items())
    text = (
        "\n".join(["[[policy]]", *lines, rubbish]).replace("NaN", "nan").replace("Infinity", "inf")
    )
    try:
        policies = read(text)
    except ConfigurationError as refusal:
        assert "handrail.toml" in str(refusal)
    else:
        assert policies.judge(subject({"a": 1})).action in ("review", "allow", "deny")
