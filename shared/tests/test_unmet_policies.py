"""Policies that can never match are found, and no others."""

from fnmatch import fnmatchcase
from itertools import product

import pytest

from handrail_service.configuration.tables.policies import PolicyTable
from handrail_service.policy_checks.globs import Globs, covers
from handrail_service.policy_checks.unmet import mistaken_in, unmet_in


def policies(*lines, intended=()):
    """Each line is an action, its nodes, and perhaps a condition. The first is p0."""
    tables = []
    for number, line in enumerate(lines):
        action, nodes, *when = line.split(" ", 2)
        keys = {"action": action, "nodes": nodes.split(","), "when": next(iter(when), None)}
        tables.append(PolicyTable(name=f"p{number}", intended=list(intended), **keys))
    return tables


@pytest.mark.parametrize(
    "lines",
    [
        ("allow *", "deny pay data.amount > 5"),
        ("allow pay", "review pay"),
        ("review pay*", "deny pay_*,pay"),
        ("allow pay", "deny send", "review send,pay"),
        ("allow pay true", "deny pay"),
        ("allow pay 1 < 2 || data.small", "deny pay"),
        ("review pay data.amount > 500", "deny pay data.amount > 100000"),
        ("review pay data.amount >= 500", "review pay (500 < data.amount) && agent == 'a'"),
        ("allow pay data.amount <= 20", "deny pay data.amount < -0.5"),
        ("allow pay !(data.amount > 20)", "deny pay data.amount in [1, 2]"),
        ("allow pay agent in ['a', 'b']", "deny pay agent == 'a' || agent == 'b'"),
        ("review pay data.to.endsWith('x') || data.big", "deny pay data.to.endsWith('x')"),
        ("review pay data.n * data.price > 5", "deny pay data.n * data.price > 6"),
        ("allow pay totals.day < 10", "review pay totals.day < 5"),
    ],
)
def test_a_policy_that_earlier_ones_hide_is_a_mistake(lines):
    [found] = mistaken_in(policies(*lines))
    assert (found.name, found.word) == (f"p{len(lines) - 1}", "p0")
    assert "can never match" in str(found) and "Move it above" in str(found)
    assert list(unmet_in(policies(*lines, intended=["p0"]))) == []


@pytest.mark.parametrize(
    "when",
    [
        "false",
        "500 > 1000",
        "'data.amount' == 500",
        "data.amount > 5 && false",
        "data.amount > 1000 && data.amount < 100",
        "data.amount > 5 && data.amount <= 5",
        "agent == 'a' && agent == 'b'",
        "has(data.to) && !has(data.to)",
        "data.currency in []",
        "user_id == 7",
        "node_id == 'pya'",
    ],
)
def test_a_condition_that_is_never_true_is_a_mistake(when):
    [found] = mistaken_in(policies(f"deny pay {when}"))
    assert when in found.cause and 'intended = ["false"]' in found.advice
    assert mistaken_in(policies(f"deny pay {when}", intended=["false"])) == []


@pytest.mark.parametrize(
    "lines",
    [
        ("allow pay", "deny pay,send"),
        ("allow pay?", "deny pay*"),
        ("allow pay_*", "deny pay*"),
        ("allow [!*]", "deny ?"),
        ("deny pay data.amount > 1000", "review pay data.amount > 500", "review pay"),
        ("review pay data.amount > 500", "deny pay data.amount >= 500"),
        ("review pay data.amount >= 2", "deny pay data.amount > 1"),
        ("review pay data.amount > 500", "deny pay data.fee > 600"),
        ("review pay data.amount > 500 && agent == 'a'", "deny pay data.amount > 600"),
        ("review pay data.amount > 500", "deny pay data.amount > 600 || agent == 'a'"),
        ("allow pay data.amount <= 20", "allow pay data.amount > 20", "review pay"),
        ("allow pay data.amount <= 20 || data.amount > 20", "review pay data.amount != 3"),
        ("allow pay data.flag == 1", "deny pay data.flag == true"),
        ("allow pay agent == 'a' || facts.known", "review pay agent == 'a'"),
        ("allow pay true || totals.day < 5", "review pay"),
        ("deny pay data.amount > 1 && data.amount < 2",),
        ("deny pay data.a != 'x' && data.a != 'y'",),
        ("deny pay totals.day < 0",),
        ("deny pay 1 / 0 > 1",),
        ("deny pay* node_id == 'payout'",),
        ("deny pay data.all(agent, agent == 7)",),
        ("deny pay " + " && ".join(f"(data.a{n} || data.b{n})" for n in range(40)),),
    ],
)
def test_a_policy_that_can_match_is_left_alone(lines):
    assert list(unmet_in(policies(*lines))) == []


@pytest.mark.parametrize("lines", [("review *", "allow pay"), ("deny *", "review pay")])
def test_a_hidden_policy_that_lets_nothing_through_is_only_remarked_on(lines):
    assert [each.name for each in unmet_in(policies(*lines))] == ["p1"]
    assert mistaken_in(policies(*lines)) == []


def test_a_glob_is_said_to_cover_only_what_it_does():
    def strings(pieces, longest):
        return ["".join(p) for n in range(1, longest + 1) for p in product(pieces, repeat=n)]

    names = strings("ab*", 4)
    globs = [*strings(["a", "*", "?", "[ab]", "[!a]"], 2), "a*b", "*a*", "[", "[]a]", "a[*]"]
    matched = {glob: {name for name in names if fnmatchcase(name, glob)} for glob in globs}
    for outer, inner in product(globs, repeat=2):
        assert not covers(outer, inner) or matched[inner] <= matched[outer], (outer, inner)
        both = Globs([outer, inner])
        assert {name for name in names if name in both} == matched[outer] | matched[inner]
    assert all(covers("*", glob) and covers(glob, glob) for glob in globs)
