"""Whatever agents, people, the clock and the operator do, budgets and stages hold.

`Store` stands in for the database, and keeps accounts from the domain's moves. The checks know only
`changing_files`, and add up the reviews themselves.
"""

import copy
import random
from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest

from changing_files import AMOUNTS, PEOPLE, File, check_approvers, seats
from handrail.errors import ApiError
from handrail.models import ActionItem, Resolution, ReviewRequest, Stop
from handrail_review.person import Person
from handrail_review.policies.policies import Policies
from handrail_review.policy_changes import applying
from handrail_review.reviews import ballots, counting, review, voting
from handrail_review.reviews.ballots import Ballot, Findings, Ruling
from handrail_review.reviews.opening import draft_of, open_review
from review_bench import policies_in
from review_desk import request_body

FILES = {
    file: policies_in(file.text())
    for file in (
        File(),
        File(budget=1500, hours=12),
        File(budget=None, large=200),
        File(never=300, large=200, hours=2),
        File(budget=900, large=800, small=300),
    )
}
AGENTS = ("desk", "shop")


def amount_of(review):
    return Decimal(str(review.payload["amount"]))


class Store:
    def __init__(self):
        self.now = datetime(2030, 1, 1, tzinfo=UTC)
        self.reviews = {}
        self._waiting, self._approved = defaultdict(Decimal), defaultdict(list)

    def sum_of(self, account, spans):
        since = spans[account.total].start(self.now) if account.total in spans else self.now
        recent = (amount for at, amount in self._approved[account] if at > since)
        return self._waiting[account] + sum(recent)

    def tally(self, policies, subject, held=()):
        amounts = policies.amounts_of(subject)
        others = {
            each.account: self.sum_of(each.account, policies.spans)
            - sum(own.amount for own in held)
            for each in amounts
        }
        return policies.tally(amounts, others)

    def load(self, review_id):
        review = copy.copy(self.reviews[review_id])
        review.now, review.entries = self.now, []
        return review

    def save(self, review):
        """False if the review, or what its verdict rests on, has changed since it was read."""
        stored, moves = self.reviews.get(review.node_exec_id), counting.moves(review)
        sums = {account: self.sum_of(account, review.spans) + w + a for account, w, a in moves}
        if (stored and stored.version != review.version) or not counting.stands_with(review, sums):
            return False
        for account, waiting, approved in moves:
            self._waiting[account] += waiting
            self._approved[account].append((self.now, approved))
        review.mark_saved()
        self.reviews[review.node_exec_id] = review
        return True


class Story:
    """A request or a vote is decided on what it read, and may be saved after later ones."""

    def __init__(self, seed, seen):
        self.random, self.seen, self.store = random.Random(seed), seen, Store()
        self.file = self.random.choice(list(FILES))
        self.unsaved, self.placed_by = [], {}

    def run(self, steps):
        weights = {self.request: 8, self.vote: 14, self.edit: 4, self.withdraw: 1, self.stop: 0.3}
        weights |= {self.pass_time: 1.5, self.reload: 1, self.apply: 0.7}
        for step in self.random.choices(list(weights), list(weights.values()), k=steps):
            step()
            while self.unsaved and self.random.random() < 0.6:
                self.save(*self.unsaved.pop(self.random.randrange(len(self.unsaved))))

    def request(self):
        data, policies = {"amount": float(self.random.choice(AMOUNTS))}, FILES[self.file]
        about = {"node_id": "refund", "editable": True, "agent": self.random.choice(AGENTS)}
        request = ReviewRequest(**request_body(f"r{self.random.random()}", data, **about))
        draft = draft_of(request, self.store.now)
        open_review(draft, request, policies, self.store.tally(policies, draft.subject()))
        self.unsaved.append((draft, self.file))

    def vote(self, data=None):
        for each in self.one_that_waits():
            who, policies, findings = self.random.choice(list(PEOPLE)), FILES[self.file], None
            approves = self.random.random() < 0.95
            item = ActionItem(
                node_exec_id="r", approved=approves, digest=each.digest, reviewed_data=data
            )
            if data:
                edited = each.subject_with(data, None)
                findings = Findings(tally=self.store.tally(policies, edited, each.held))
            try:
                voting.count(each, Ballot(Person(who, {*PEOPLE[who]}), item, policies, findings))
            except ApiError:
                assert not each.is_changed
            if each.is_changed:
                self.unsaved.append((each, self.file))

    def edit(self):
        self.vote({"amount": float(self.random.choice(AMOUNTS))})

    def withdraw(self):
        for each in self.one_that_waits():
            each.end(Ruling(Resolution.CANCELLED, False, "service"))
            self.unsaved.append((each, self.file))

    def stop(self):
        agent = self.random.choice(AGENTS)
        stop = Stop.model_construct(agent=agent, reason="It loops", created_by="root")
        for each in self.waiting():
            each.stop = stop if each.agent == agent else None
            self.catch_up(each)
        assert all(each.agent != agent for each in self.waiting())

    def pass_time(self):
        self.unsaved.clear()
        self.store.now += timedelta(hours=self.random.choice([0.5, 1, 3]))
        for each in self.waiting():
            self.catch_up(each)
        assert all(self.store.now - e.created_at < timedelta(hours=5) for e in self.waiting())

    def reload(self):
        self.file = self.random.choice(list(FILES))

    def apply(self):
        policies = FILES[self.file]
        for each in self.waiting():
            if not applying.is_outdated(each, policies):
                continue
            before = self.store.load(each.node_exec_id)
            effect = applying.apply_file(each, policies, {}, "user:root").effect
            meets = self.file.policy_for(amount_of(each), Decimal(str(before.totals["spent"])))
            assert each.status == ("REJECTED" if meets == "never" else "WAITING"), "apply approved"
            if effect == "moved":
                assert (each.terms.policy, each.votes) == (meets, []), "a vote outlived a move"
                assert each.terms.fingerprint != before.terms.fingerprint
            elif effect == "kept":
                assert (each.votes, each.terms.steps) == (before.votes, before.terms.steps)
                assert meets == "small" or len(seats(meets)) <= each.terms.quorum
            assert each.expires_at <= before.expires_at
            assert self.store.save(each)
            if not applying.is_outdated(each, policies):
                self.placed_by[each.node_exec_id] = self.file
            self.seen[effect] += 1

    def catch_up(self, each):
        each.catch_up()
        if each.is_changed:
            self.save(each, self.file)

    def save(self, after, file):
        before = self.store.reviews.get(after.node_exec_id)
        if not self.store.save(after):
            self.seen["lost a race"] += 1
            return
        self.seen[after.resolution, after.terms.policy] += 1
        if before is None:
            self.check_new(after, file)
        else:
            self.check_change(before, after, file)

    def check_new(self, new, file):
        self.placed_by[new.node_exec_id] = file
        counted = self.counted_with(new, file)
        total = sum(map(amount_of, counted))
        if new.status == "APPROVED" and file.budget:
            unseen = sum(amount_of(each) for each in counted if each.resolution == "policy")
            assert max(unseen, total) <= file.budget, "more than the budget passed"
        if new.status != "REJECTED":
            assert Decimal(str(new.totals["spent"])) == total, "a total is not its reviews' sum"
            assert new.terms.policy == file.policy_for(amount_of(new), total)

    def check_change(self, before, after, file):
        assert after.terms.quorum >= before.terms.quorum, "a review was lightened"
        assert after.expires_at <= before.expires_at, "a review was lightened"
        if after.status == "REJECTED":
            return
        approvers = [vote.user_id for vote in after.votes]
        check_approvers(after.terms.policy, approvers)
        assert {vote.digest for vote in after.votes} <= {after.digest}
        assert (after.status == "APPROVED") == (len(approvers) == len(seats(after.terms.policy)))
        if after.digest != before.digest:
            self.seen["edited"] += 1
            total = sum(map(amount_of, self.counted_with(after, file)))
            assert Decimal(str(after.totals["spent"])) == total, "a total is not its reviews' sum"
            meets = file.policy_for(amount_of(after), total)
            assert meets != "never"
            if meets != "small" and self.placed_by[after.node_exec_id] == file:
                assert after.terms.quorum >= len(seats(meets)), "an edit dodged a policy"
            if after.terms != before.terms:
                self.placed_by[after.node_exec_id] = file

    def counted_with(self, one, file):
        start = self.store.now - timedelta(hours=file.hours)
        return [
            each
            for each in self.store.reviews.values()
            if each.agent == one.agent
            and (each.is_waiting or (each.status == "APPROVED" and each.reviewed_at > start))
        ]

    def waiting(self):
        return [self.store.load(key) for key, each in self.store.reviews.items() if each.is_waiting]

    def one_that_waits(self):
        oldest = [key for key, each in self.store.reviews.items() if each.is_waiting][:3]
        return [self.store.load(self.random.choice(oldest))] if oldest else []


def tell_stories():
    seen = Counter()
    for seed in range(40):
        Story(seed, seen).run(200)
    return seen


@pytest.mark.slow
def test_budgets_and_stages_hold_whatever_happens():
    seen = tell_stories()
    wanted = [
        *("moved", "rejected", "kept", "edited", "lost a race"),
        *(("policy", name) for name in ("never", "small")),
        *(
            (ending, name)
            for ending in ("reviewer", "expired", "cancelled")
            for name in ("over", "large", "medium")
        ),
    ]
    assert [each for each in wanted if seen[each] < 3] == []


def judge_edit_as_new(policies, own, before, after):
    verdict = policies.judge(after)
    return verdict if verdict.action != "allow" else type(verdict)("review", own)


def apply_and_keep_votes(review, *others, apply_file=applying.apply_file):
    votes = review.votes
    applied = apply_file(review, *others)
    review.votes = votes
    return applied


def take_on_trust(review, sums, stands_with=counting.stands_with):
    """Lets an allowed request stand, whatever came before it."""
    return stands_with(review, sums) or (review.version == 0 and review.status == "APPROVED")


def never_give_back(review, moves=counting.moves):
    return moves(review) if review.judge else []


BROKEN = {
    "more than the budget passed": [(counting, "stands_with", take_on_trust)],
    "a total is not its reviews' sum": [(counting, "moves", never_give_back)],
    "one person, two stages": [(review, "one_person", str), (ballots, "one_person", str)],
    "a review was lightened": [(Policies, "judge_edit", judge_edit_as_new)],
    "an edit dodged a policy": [(Policies, "_stricter_than", lambda *_: ())],
    "a vote outlived a move": [(applying, "apply_file", apply_and_keep_votes)],
}


@pytest.mark.slow
@pytest.mark.parametrize("fault", BROKEN)
def test_the_stories_find_a_broken_rule(fault, monkeypatch):
    for patch in BROKEN[fault]:
        monkeypatch.setattr(*patch)
    with pytest.raises(AssertionError, match=fault):
        tell_stories()
