"""Votes that look sound and are not: one person under two spellings, and a rounded id."""

import pytest

from handrail.errors import ApiError
from handrail_review.person import Person
from handrail_review.reviews.places import is_visible_to, may_approve
from review_bench import Bench, member
from review_desk import REFUNDS

BENCH = Bench(REFUNDS)
ID = 1234567890123456789


def opened(data, **fields):
    return BENCH.request(data, **{"editable": True} | fields)


def vote(review, who, **fields):
    BENCH.vote(review, member(who, "finance"), **fields)


@pytest.mark.parametrize(
    ("owner", "twin"),
    [("kim@example.org", "Kim@Example.org"), ("straße", "STRASSE"), ("zoë", "ZOE\u0308")],
)
def test_an_owner_under_another_spelling_is_barred_and_gains_nothing(owner, twin):
    for fields in ({"node_id": "refund"}, {"node_id": "the owner decides"}):
        review = opened({"amount": 900}, user_id=owner, **fields)
        with pytest.raises(ApiError, match="not yours"):
            vote(review, twin)
    assert not is_visible_to(review, Person(twin))


def test_two_spellings_cast_one_vote():
    review = opened({"amount": 900}, node_id="refund")
    vote(review, "fay")
    vote(review, "FAY")
    assert (review.status, [each.user_id for each in review.votes]) == ("WAITING", ["fay"])
    assert not may_approve(review, Person("CFO"))
    vote(review, "finn")
    assert review.status == "APPROVED"


@pytest.mark.parametrize(
    ("before", "after", "named"),
    [
        ({"id": ID}, {"id": 1234567890123456800}, f"id was {ID}"),
        ({"id": -ID}, {"id": -1234567890123456768}, f"id was {-ID}"),
        ({"id": 2**53 + 1}, {"id": 2**53}, "id was 9007199254740993"),
        (10**30 + 1, 1e30, "the payload was"),
        ({"id": ID, "note": "a"}, {"id": 1234567890123456800, "note": "b"}, "id was"),
        ({"rows": [{"id": 1}, {"id": ID}]}, {"rows": [{"id": 1234567890123456800}]}, "rows.1.id"),
    ],
)
@pytest.mark.parametrize("editable", [True, False])
def test_an_integer_rounded_to_a_double_is_refused_by_name(before, after, named, editable):
    review = opened(before, editable=editable)
    with pytest.raises(ApiError, match=named) as refusal:
        vote(review, "alice", reviewed_data=after)
    assert (refusal.value.code, review.status, review.payload) == (
        "invalid_edit",
        "WAITING",
        before,
    )


@pytest.mark.parametrize(
    "after", [{"id": ID + 1}, {"id": 7}, {"id": ID, "next": 1234567890123456800}, {"id": 10**400}]
)
def test_a_large_integer_can_still_be_edited(after):
    review = opened({"id": ID})
    vote(review, "alice", reviewed_data=after)
    assert (review.status, review.payload) == ("APPROVED", after)


def test_a_client_that_keeps_one_large_integer_may_round_another():
    review = opened({"id": ID, "cents": 2**53 + 1})
    vote(review, "alice", reviewed_data={"id": ID, "cents": 2**53})
    assert review.status == "APPROVED"
