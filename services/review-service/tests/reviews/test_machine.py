"""Whatever people and the clock do, no review is approved without the votes that it needs.

The judge knows the policies as a table, and only what was sent and accepted.
"""

import copy
import tomllib
from collections import Counter
from datetime import UTC, datetime, timedelta

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from handrail import jsontext
from handrail.errors import ApiError
from handrail.models import ActionItem, Resolution
from handrail_review.person import Person
from handrail_review.policies.reading import read_policies
from handrail_review.reviews.ballots import Ballot, Ruling
from handrail_review.reviews.voting import count
from handrail_service.configuration.file import ConfigFile
from review_desk import opened_under, request_body

FILE = """
[[policy]]
name = "never"
nodes = ["send"]
when = "data.amount > 100000"
action = "deny"

[[policy]]
name = "huge"
nodes = ["send"]
when = "data.amount > 5000"
reviewers = ["group:finance", "user:cfo"]
quorum = 3

[[policy]]
name = "large"
nodes = ["send"]
when = "data.amount > 500"
reviewers = ["group:finance"]
quorum = 2
expires_in = "4h"
escalate_after = "1h"
escalate_to = ["user:cfo"]

[[policy]]
name = "other"
nodes = ["send"]
reviewers = ["group:support"]
allow_grants = true
"""
POLICIES = read_policies(ConfigFile(sections=tomllib.loads(FILE)))
GROUPS = {
    "fay": {"finance"},
    "finn": {"finance", "support"},
    "alice": {"finance", "support"},
    "cfo": set(),
    "sam": {"support"},
}
# By rank, from the lightest: who decides, and how many of them. Alice is the owner.
DECIDERS = [({"finn", "sam"}, 1), ({"fay", "finn"}, 2), ({"fay", "finn", "cfo"}, 3)]
RANKS = {10: 0, 20: 0, 900: 1, 901: 1, 9000: 2}
START = datetime(2030, 1, 1, tzinfo=UTC)

endings = Counter()


class OneReview(RuleBasedStateMachine):
    @initialize(amount=st.sampled_from([900, 9000, 10]))
    def request(self, amount):
        body = request_body("r", {"amount": amount}, editable=True)
        self.review = opened_under(body, POLICIES, START)
        self.amount, self.rank, self.ranked_at = amount, RANKS[amount], 0
        self.hours, self.deadline = 0, 4 if self.rank == 1 else None
        self.approvers, self.is_edited, self.ending = set(), False, None

    def entitled(self):
        escalated = self.rank == 1 and self.hours - self.ranked_at >= 1
        return DECIDERS[self.rank][0] | ({"cfo"} if escalated else set())

    def send(self, who, approved, seen, edit=None, **fields):
        item = ActionItem(
            node_exec_id="r",
            approved=approved,
            digest=seen and jsontext.digest({"amount": seen}),
            reviewed_data=edit and {"amount": edit},
            **fields,
        )
        self.review.catch_up()
        before = copy.deepcopy(self.review)
        try:
            count(self.review, Ballot(Person(who, frozenset(GROUPS[who])), item, POLICIES))
        except ApiError:
            assert self.review == before
            return False
        if self.ending or who not in self.entitled():
            assert self.review == before
        else:
            self.accept(who, approved, seen, edit)
        return True

    def accept(self, who, approved, seen, edit):
        is_edit = edit not in (None, self.amount)
        if approved and (is_edit or who not in self.approvers):
            needs_digest = self.is_edited or self.rank > 0
            assert seen == self.amount or (seen is None and not needs_digest)
        if is_edit:
            self.amount, self.approvers, self.is_edited = edit, set(), True
            if RANKS[edit] > self.rank and approved:
                self.rank, self.ranked_at = RANKS[edit], self.hours
                self.deadline = self.deadline or (self.hours + 4 if self.rank == 1 else None)
        if not approved:
            self.ending = "REJECTED"
        elif who in self.entitled():
            self.approvers.add(who)
            if len(self.approvers) == DECIDERS[self.rank][1]:
                self.ending = "APPROVED"

    @rule(people=st.lists(st.sampled_from(list(GROUPS)), min_size=1, max_size=4))
    def approve_what_is_there(self, people):
        for who in people:
            must_count = self.ending is None and who in self.entitled()
            assert self.send(who, True, self.amount) or not must_count

    @rule(
        who=st.sampled_from(list(GROUPS)),
        approved=st.sampled_from([True, True, True, False]),
        seen=st.sampled_from(["current", None, *RANKS]),
        edit=st.sampled_from([None, *RANKS, 10**6]),
        future=st.sampled_from([False, False, True]),
    )
    def send_anything(self, who, approved, seen, edit, future):
        seen = self.amount if seen == "current" else seen
        self.send(who, approved, seen, edit, auto_approve_future=future)

    @rule(who=st.sampled_from(list(GROUPS)), edit=st.sampled_from(list(RANKS)))
    def edit(self, who, edit):
        self.send(who, True, self.amount, edit)

    @rule(hours=st.sampled_from([0.5, 1, 3]))
    def pass_time(self, hours):
        self.hours += hours
        self.review.now = START + timedelta(hours=self.hours)
        self.review.catch_up()
        if self.deadline and self.hours >= self.deadline:
            self.ending = self.ending or "REJECTED"

    @precondition(lambda self: self.hours > 2)
    @rule()
    def cancel(self):
        self.review.end(Ruling(Resolution.CANCELLED, False, "service"))
        self.ending = self.ending or "REJECTED"

    @invariant()
    def agrees_with_the_judge(self):
        assert self.review.status == (self.ending or "WAITING")
        assert self.review.payload == {"amount": self.amount}
        assert not self.review.grants_made or self.rank == 0
        if self.ending == "APPROVED":
            assert {vote.user_id for vote in self.review.votes} == self.approvers
            assert {vote.digest for vote in self.review.votes} == {self.review.digest}

    def teardown(self):
        if review := getattr(self, "review", None):
            endings[review.status, review.resolution, review.terms.quorum] += 1


def test_no_review_is_approved_without_its_votes():
    seeded = settings(
        derandomize=True,
        database=None,
        deadline=None,
        max_examples=200,
        stateful_step_count=15,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(OneReview, settings=seeded)
    assert {quorum for status, _, quorum in endings if status == "APPROVED"} == {1, 2, 3}
    assert {resolution for _, resolution, _ in endings} >= {"reviewer", "expired", "cancelled"}
