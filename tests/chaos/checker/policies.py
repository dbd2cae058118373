"""What policies go by: a run's marks, and a budget for the day."""

from collections import Counter

from tests.chaos.cast import BUDGET
from tests.chaos.checker.kinds import Kind
from tests.chaos.evidence import seconds_of


def marks(_, calls):
    """Once a read's result has been given, that run's post needs a person, and no other's does."""
    for call in calls:
        had_read = call.paid and any(note["time"] <= call.began for note in call.notes["read"])
        if had_read and not call.has_approvals:
            yield Kind.MARK, f"{call}: it came after a read, and nobody approved it"
        # A mark that names no call stands for marks that could not be read.
        borne = [mark for mark in call.review.get("marks") or () if mark.get("node_id")]
        if borne and not call.notes["reading"]:
            yield Kind.MARK, f"{call}: its run read nothing, and it bears {borne}"


def days(evidence, calls):
    """Each day has a budget of its own, and the budgets' list adds up to today's approvals."""
    for midnight in (note["at"] for note in evidence.notes("midnight")):
        unreviewed, spent, in_doubt = Counter(), Counter(), Counter()
        for call in calls:
            if call.tool == "voucher" and call.review["status"] == "APPROVED":
                shop, amount = call.arguments["shop"], call.arguments["amount"]
                is_today = seconds_of(call.review["reviewed_at"]) >= midnight
                unreviewed[shop, is_today] += amount * (bool(call.paid) and not call.has_approvals)
                spent[shop] += amount * (is_today and call.status != "failed")
                # An approval counts from its commit, which comes after its `reviewed_at`.
                had_begun = any(each["time"] < midnight for each in call.dispatches)
                in_doubt[shop] += amount * (not is_today and not had_begun)
        for (shop, _), amount in unreviewed.items():
            if amount > BUDGET:
                yield Kind.OVER_BUDGET, f"{shop} gave {amount} in one day without a review"
        yield from _listed(evidence.stored["budgets"], spent, in_doubt, midnight + 86400)


def _listed(budgets, spent, in_doubt, resets_at):
    listed = {budget["per"][0]: budget for budget in budgets}
    for shop in sorted({*listed, *+spent}):
        budget = listed.get(shop)
        if not (
            budget
            and 0 <= float(budget["spent"]) - spent[shop] <= in_doubt[shop]
            and (float(budget["reserved"]), seconds_of(budget["resets_at"])) == (0, resets_at)
        ):
            yield Kind.BUDGET, f"{shop} has spent {spent[shop]} today, and is listed as {budget}"
