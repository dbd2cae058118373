"""Short ways to put a review through the rules, with no service and no totals."""

import tomllib
from contextlib import contextmanager
from datetime import UTC, datetime

import pytest

from handrail.errors import ApiError
from handrail.models import ActionItem, ReviewRequest
from handrail_review.person import Person
from handrail_review.policies.reading import read_policies
from handrail_review.policies.totals import Tally
from handrail_review.reviews import voting
from handrail_review.reviews.ballots import Ballot
from handrail_review.reviews.opening import draft_of, open_review
from handrail_service.configuration.file import ConfigFile
from review_desk import GROUPS, request_body

NOW = datetime(2030, 1, 1, tzinfo=UTC)


def policies_in(text):
    return read_policies(ConfigFile(sections=tomllib.loads(text)))


def member(name, *groups):
    return Person(name, frozenset(groups))


@contextmanager
def refused(code, words=""):
    with pytest.raises(ApiError, match=words or None) as refusal:
        yield
    assert refusal.value.code == code


class Bench:
    """Is asked as a `Desk` is. A voter is a `Person`, or a name with the groups in GROUPS."""

    def __init__(self, text=""):
        self.policies = policies_in(text)

    def request(self, data=None, **fields):
        request = ReviewRequest(**request_body("r1", data) | fields)
        return open_review(draft_of(request, NOW), request, self.policies, Tally())

    def refund(self, amount, **fields):
        return self.request({"amount": amount}, **{"node_id": "refund", "editable": True} | fields)

    def vote(self, review, who, approved=True, **fields):
        """On the review as it stands, unless another `digest` is given."""
        voter = who if isinstance(who, Person) else member(who, *GROUPS.get(who, ()))
        item = ActionItem(
            node_exec_id="r1", approved=approved, **{"digest": review.digest} | fields
        )
        voting.count(review, Ballot(voter, item, self.policies))
        return review
