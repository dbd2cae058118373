"""The `[[example]]` tables: requests whose fate the file's author has written down."""

from collections.abc import Iterator

from handrail import jsontext
from handrail_review.policies.condition import Subject
from handrail_review.policies.policies import Policies, Verdict
from handrail_review.policies.totals import from_json
from handrail_service.configuration.tables.policies import ExampleTable
from handrail_service.identity.agents import agent_of_graph


def fault_in(example: ExampleTable, policies: Policies) -> str | None:
    """The key that is wrong and why, if the example does not hold."""
    if unknown := example.totals.keys() - {total.name for total in policies.totals}:
        return f"totals.{min(unknown)}: there is no such total"
    if unknown := {*example.marks} - {mark.name for mark in policies.marks}:
        return f"marks: there is no mark named {min(unknown)!r}"
    agent = example.agent or agent_of_graph(example.graph_id) or ""
    data, facts = jsontext.plain(example.data), jsontext.plain(example.facts)
    about = example.user_id, example.graph_id, example.node
    subject = Subject(data, *about, agent=agent, facts=facts, marks=frozenset(example.marks))
    # A total that the example leaves out holds this request alone.
    alone = policies.alone_in_totals(subject)
    verdict = policies.judge(subject.with_totals({**alone, **from_json(example.totals)}))
    return next(_surprises(example, verdict), None)


def _surprises(example: ExampleTable, verdict: Verdict) -> Iterator[str]:
    terms = verdict.terms
    met = repr(terms.policy) if terms.policy else "none"
    if example.expect not in (None, terms.policy or ""):
        expected = repr(example.expect) if example.expect else "no policy"
        yield f"expect: the example should meet {expected}, but meets {met}"
    is_asked = verdict.action == "review"
    reviewers = sorted({name for step in terms.steps for name in step.reviewers})
    for key, wanted, found in (
        ("action", example.action, verdict.action),
        ("reviewers", example.reviewers and sorted({*example.reviewers}), reviewers),
        ("quorum", example.quorum, terms.quorum),
    ):
        if wanted is None:
            continue
        if key != "action" and not is_asked:
            yield f"{key}: nobody is asked, as the example meets {met}, and gets {verdict.action!r}"
        elif wanted != found:
            yield f"{key}: it should be {wanted!r}, but the example meets {met}, and gets {found!r}"
