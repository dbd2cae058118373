"""The `[[example]]` tables: requests whose policy the file's author has written down."""

from handrail import jsontext
from handrail_review.policies.condition import Subject
from handrail_review.policies.policies import Policies
from handrail_review.policies.totals import from_json
from handrail_service.configuration.tables.policies import ExampleTable
from handrail_service.identity.agents import agent_of_graph


def fault_in(example: ExampleTable, policies: Policies) -> str | None:
    """The key that is wrong and why, if the example does not hold."""
    if unknown := example.totals.keys() - {total.name for total in policies.totals}:
        return f"totals.{min(unknown)}: there is no such total"
    agent = example.agent or agent_of_graph(example.graph_id) or ""
    data, facts = jsontext.plain(example.data), jsontext.plain(example.facts)
    subject = Subject(
        data, example.user_id, example.graph_id, example.node, agent=agent, facts=facts
    )
    # A total that the example leaves out holds this request alone.
    alone = policies.alone_in_totals(subject)
    met = policies.judge(subject.with_totals({**alone, **from_json(example.totals)})).terms.policy
    if (met or "") == example.expect:
        return None
    expected = repr(example.expect) if example.expect else "no policy"
    return f"expect: the example should meet {expected}, but meets {repr(met) if met else 'none'}"
