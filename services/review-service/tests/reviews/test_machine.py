"""Whatever people and the clock do, no review is approved without the votes that it needs.

The judge knows the policies as a table, and only what was sent and accepted.
"""

import copy
import random
from datetime import timedelta

from handrail import jsontext
from handrail.errors import ApiError
from handrail.models import Resolution
from handrail_review.reviews.ballots import Ruling
from review_bench import NOW, Bench, member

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
BENCH = Bench(FILE)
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


class OneReview:
    def __init__(self, seed):
        self.random = random.Random(seed)
        amount = self.random.choice([900, 9000, 10])
        self.review = BENCH.request({"amount": amount}, editable=True)
        self.amount, self.rank, self.ranked_at = amount, RANKS[amount], 0
        self.hours, self.deadline = 0, 4 if self.rank == 1 else None
        self.approvers, self.is_edited, self.ending = set(), False, None

    def entitled(self):
        escalated = self.rank == 1 and self.hours - self.ranked_at >= 1
        return DECIDERS[self.rank][0] | ({"cfo"} if escalated else set())

    def send(self, who, approved, seen, edit=None, **fields):
        fields["digest"] = seen and jsontext.digest({"amount": seen})
        fields["reviewed_data"] = edit and {"amount": edit}
        self.review.catch_up()
        before = copy.copy(self.review)
        before.votes, before.entries = [*before.votes], [*before.entries]
        before.audience, before.grants_made = [*before.audience], [*before.grants_made]
        try:
            BENCH.vote(self.review, member(who, *GROUPS[who]), approved, **fields)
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

    def run(self, steps):
        weights = {self.approve_what_is_there: 3, self.send_anything: 4, self.edit: 2}
        weights |= {self.pass_time: 2, self.cancel: 0.5}
        for step in self.random.choices(list(weights), list(weights.values()), k=steps):
            step()
            self.check_against_the_judge()
        return self.review

    def approve_what_is_there(self):
        for who in self.random.choices(list(GROUPS), k=self.random.randint(1, 4)):
            must_count = self.ending is None and who in self.entitled()
            assert self.send(who, True, self.amount) or not must_count

    def send_anything(self):
        pick = self.random.choice
        self.send(
            who=pick(list(GROUPS)),
            approved=pick([True, True, True, False]),
            seen=pick([self.amount, self.amount, None, *RANKS]),
            edit=pick([None, None, *RANKS, 10**6]),
            auto_approve_future=pick([False, False, True]),
        )

    def edit(self):
        pick = self.random.choice
        self.send(pick(list(GROUPS)), True, self.amount, pick(list(RANKS)))

    def pass_time(self):
        self.hours += self.random.choice([0.5, 1, 3])
        self.review.now = NOW + timedelta(hours=self.hours)
        self.review.catch_up()
        if self.deadline and self.hours >= self.deadline:
            self.ending = self.ending or "REJECTED"

    def cancel(self):
        if self.hours > 2:
            self.review.end(Ruling(Resolution.CANCELLED, False, "service"))
            self.ending = self.ending or "REJECTED"

    def check_against_the_judge(self):
        assert self.review.status == (self.ending or "WAITING")
        assert self.review.payload == {"amount": self.amount}
        assert not self.review.grants_made or self.rank == 0
        if self.ending == "APPROVED":
            assert {vote.user_id for vote in self.review.votes} == self.approvers
            assert {vote.digest for vote in self.review.votes} == {self.review.digest}


def test_no_review_is_approved_without_its_votes():
    ended = [OneReview(seed).run(15) for seed in range(300)]
    assert {each.terms.quorum for each in ended if each.status == "APPROVED"} == {1, 2, 3}
    assert {each.resolution for each in ended} >= {"reviewer", "expired", "cancelled"}
