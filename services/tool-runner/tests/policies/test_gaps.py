"""A policy that misses its tool is a mistake, and one that does not is left alone."""

from decimal import Decimal

import pytest
from prometheus_client import CollectorRegistry
from pydantic import BaseModel
from structlog.testing import capture_logs

from handrail.tools import tool
from handrail_service.configuration.tables.policies import PolicyTable, TotalTable
from handrail_service.internal.restrictions import Restrictions
from handrail_service.policy_checks.outlines import outlines_of
from handrail_tools.policies.commands.gap_watch import GapWatch
from handrail_tools.policies.gaps import gaps_in, unmoved
from handrail_tools.toolbox.registry import Registry


class Line(BaseModel):
    price: Decimal
    parts: "list[Line]" = []


@tool
def refund(
    amount: Decimal,
    lines: list[Line],
    best: Line | None,
    by_code: dict[str, Line],
    pair: tuple[str, Line],
    tags: list[str],
    extra: dict,
):
    """Refund."""


def having(*names, **more):
    return {"type": "object", "properties": {name: {} for name in names}, **more}


TOOLS = {
    "refund": refund.parameters,
    "send_email": having("to", "reply-to"),
    "get_user": having("id", additionalProperties=True, then=having("email")),
    "step1": having(),
    "files__write_file": having("path"),
}


def policy(nodes, when=None, **more):
    return outlines_of([PolicyTable(name="p", nodes=nodes.split(","), when=when, **more)], [])


def gaps(outlines):
    return gaps_in(outlines, TOOLS, ["files", "later"])


def mistakes_in(nodes, when=None):
    """Each of them also asks for a word, which lets the policy mean it."""
    found = gaps(policy(nodes, when))
    assert gaps(policy(nodes, when, intended=[gap.word for gap in found])) == []
    assert gaps(policy(nodes, when, intended=["another"])) == found
    return [f"{gap.cause}. {gap.fix}" for gap in found]


@pytest.mark.parametrize(
    ("likely", "mistakes"),
    [
        ("refund", "refnd reufnd refunt tefund refunds Refund REFUND refnd* *Refund*"),
        ("send_email", "send-email sendEmail sendemail send_mail snd_emial send.* *_emial"),
        ("files__write_file", "write_file files.write_file files_write_file files__write write_*"),
        ("files__write_file", "mcp__files__write_file file__write_file"),
        ("later__*", "latter__* Later__*"),
    ],
)
def test_a_near_miss_of_a_tools_name_is_named(likely, mistakes):
    for mistake in mistakes.split():
        [found] = mistakes_in(mistake)
        assert repr(mistake) in found
        assert found.endswith(f"Did you mean {likely!r}?")


def test_a_name_that_may_be_an_agents_step_is_no_mistake():
    steps = "refund_order refund_b refund2 refund_* fund set_user read_email step2 deploy* ? 退款"
    for nodes in [*steps.split(), "refund", "*", "files__*", "later__any", "refund,refunds"]:
        assert mistakes_in(nodes) == [], nodes


def test_a_name_that_can_guard_nothing_needs_no_near_miss():
    assert mistakes_in("files__zap") == [
        "the MCP server files has no tool 'files__zap'. The tools there are write_file."
    ]
    assert "never reviewed" in mistakes_in("get_operation")[0]


@pytest.mark.parametrize(
    ("when", "path", "advice"),
    [
        ("data.amout > 5 || data.amout < 0", "data.amout", "Did you mean 'amount'?"),
        ("has(data.amout) && data.amout > 5", "data.amout", "'amount'"),
        ("'amout' in data", "data.amout", "'amount'"),
        ("data['the amount'] > 5", 'data["the amount"]', "'amount'"),
        ("data.bset.price > 5", "data.bset", "'best'"),
        ("data.best.cost > 5", "data.best.cost", "The fields there are price, parts."),
        ("data.amount.value > 5", "data.amount.value", "There are no fields there."),
        ("data.lines.price > 5", "data.lines.price", "no fields"),
        ("data.lines[0].prise > 5", "data.lines[0].prise", "'price'"),
        ("data.pair[1].prise > 5", "data.pair[1].prise", "'price'"),
        (
            "data.lines.all(l, l.parts.all(l, has(l.prise)))",
            "data.lines[*].parts[*].prise",
            "'price'",
        ),
        ("data.lines.filter(a, true).all(b, b.prise > 5)", "data.lines[*].prise", "'price'"),
        ("data.lines.map(a, a.parts)[0][1].prise > 5", "data.lines[*].parts[1].prise", "'price'"),
        ("data.by_code.all(k, data.by_code[k].prise > 5)", "data.by_code[*].prise", "'price'"),
    ],
)
def test_a_field_that_the_tool_lacks_is_named(when, path, advice):
    [found] = mistakes_in("refund", when)
    assert found.startswith(f"{path} is not in the arguments of refund. ")
    assert advice in found


@pytest.mark.parametrize(
    ("nodes", "when"),
    [
        ("refund", "data.amount > 5 && data.best.parts[0].price > data.by_code.any.price"),
        ("refund", "data.extra.anything.at.all == 1 && 'urgent' in data.tags"),
        ("refund", "data.lines.all(data, data.price > 5) && 'data.amout' != user_id"),
        ("refund", "data.tags.all(graph_id, graph_id == 'x') && graph_id in ['chat', 'support']"),
        ("refund", "data.amout >"),
        ("send_email", "data['reply-to'] == data.to"),
        ("get_user", "data.anything == data.email"),
        ("refund,send_email", "has(data.best) && data.best.price > 5"),
        ("refund,send_email", "node_id == 'refund' ? data.amount > 5 : data.to == ''"),
        ("*", "has(data.weight) && data.weight > 5"),
        ("deploy", "data.amout > 5 && graph_id == 'support'"),
        ("later__*", "data.amout > 5"),
        ("refund,later__*", "has(data.weight) && data.weight > 5"),
    ],
)
def test_a_condition_that_may_be_right_is_no_mistake(nodes, when):
    assert mistakes_in(nodes, when) == []


@pytest.mark.parametrize(
    ("nodes", "when", "expected"),
    [
        (
            "refund,send_email",
            "data.amount > 5",
            "data.amount is not in the arguments of send_email",
        ),
        ("refund,send_email", "has(data.weight)", "of refund, send_email"),
        ("*", "has(data.amout) && data.amout > 5", "Did you mean 'amount'?"),
        ("get_user", "data.emial == ''", "Did you mean 'email'?"),
        ("files__*", "has(data.file)", "The fields there are path"),
        ("refund", "graph_id == 'support'", "graph_id is always 'chat' in a call of refund"),
        ("ref*", "user_id == 'chat' || graph_id.startsWith('sup')", "always 'chat'"),
        ("later__*", "!(graph_id in ['a', 'b'])", "always 'chat' in a call of later__*"),
    ],
)
def test_a_condition_is_held_against_every_tool_that_it_covers(nodes, when, expected):
    [found] = mistakes_in(nodes, when)
    assert expected in found


def test_a_mistake_names_its_policy_its_cause_its_fix_and_its_word():
    assert [str(gap) for gap in gaps(policy("refnd"))] == [
        "policy 'p': no tool is named 'refnd'. Did you mean 'refund'? "
        'If you mean it, add intended = ["refnd"] to this policy.'
    ]
    found = gaps(policy("refund,get_operation", "data.best.cost > 5 && graph_id == 'x'"))
    assert [gap.word for gap in found] == ["get_operation", "cost", "graph_id"]


@pytest.mark.parametrize("glob", ["refund, send_email", "refund|send_email", "{refund,send_email}"])
def test_several_tools_in_one_string_are_a_mistake(glob):
    [gap] = gaps(outlines_of([PolicyTable(name="p", nodes=[glob])], []))
    assert '["refund", "send_email"]' in gap.fix and gap.concerns == ("refund", "send_email")


def test_a_total_is_held_against_the_tools_too():
    def total(**more):
        sum = "has(data.amout) ? 1 : 0"
        keys = {"nodes": ["refund", "send_emial"], "sum": sum, "per": ["graph_id"], "window": "1d"}
        return outlines_of([], [TotalTable(name="t", **keys, **more)])

    assert [gap.problem for gap in gaps(total())] == [
        "total 't': no tool is named 'send_emial'",
        "total 't': data.amout is not in the arguments of refund",
    ]
    assert gaps(total(intended=["send_emial", "amout"])) == []


def listed(name):
    @tool(name=name)
    def any_tool(path: str):
        """Do."""

    return any_tool


def watched():
    registry = Registry()
    registry.put("ledger.py", [refund])
    return registry, GapWatch(registry, ["files", "web"], CollectorRegistry())


def left_to_people(registry):
    return [each.tool.name for each in registry.offers() if each.needs_person and each.reviewed]


@pytest.mark.parametrize(
    ("nodes", "when"),
    [("files__wirte", None), ("write", None), ("files__write", "has(data.pth)")],
)
async def test_a_mistake_that_a_servers_list_shows_leaves_all_its_tools_to_people(nodes, when):
    registry, watch = watched()
    watch.follow(policy(nodes, when))
    with capture_logs() as logs:
        registry.put("mcp.web", [listed("web__search")])
        assert left_to_people(registry) == logs == []
        registry.put("mcp.files", [listed("files__read"), listed("files__write")])
        registry.mark_away("mcp.files")
    assert left_to_people(registry) == ["files__read", "files__write"]
    assert [(line["event"], line["log_level"]) for line in logs] == [("policy_gap", "error")]

    [new] = await watch.new_in([*policy(nodes, when), *policy("web__serch")])
    assert new.word == "web__serch"
    watch.follow(policy("files__write"))
    assert left_to_people(registry) == []


def test_a_mistake_in_the_review_services_file_leaves_its_tool_to_people():
    registry, watch = watched()
    watch.follow(policy("refund", "data.amount > 5"))
    registry.name_also(["refund"], policy("refund", "has(data.amout)"))
    assert left_to_people(registry) == ["refund"]
    registry.name_also(["refund"], policy("refund", "has(data.amount)"))
    assert left_to_people(registry) == []


@pytest.mark.parametrize(
    ("change", "moved"),
    [
        ({}, []),
        ({"send_email": having("whom")}, ["send_*"]),
        ({"send_fax": having()}, ["send_*", "step2"]),
    ],
)
def test_a_change_of_tools_has_only_the_policies_that_it_concerns_checked_again(change, moved):
    outlines = [each for nodes in ("refund", "send_*", "step2") for each in policy(nodes)]
    kept = unmoved(outlines, TOOLS, TOOLS | change)
    assert [each.nodes[0] for each in outlines if each not in kept] == moved


def test_the_news_of_a_stop_does_not_have_every_tool_held_against_every_policy_again():
    def hear():
        outlines = [each for n in range(3) for each in policy(f"web__{n}*")]
        sent = Restrictions(version="", as_of=0, stops=[], nodes=["web__*"], outlines=outlines)
        heard = Restrictions.model_validate_json(sent.model_dump_json())
        registry.name_also(heard.nodes, heard.outlines)

    (registry, _), changes = watched(), []
    hear()
    registry.on_change(lambda: changes.append(True))
    hear()
    assert changes == []
