"""Costly callers of the review service."""

from functools import partial

from benchmarks.neighbours.arrivals import notified
from benchmarks.neighbours.callers import (
    COSTLY_USER,
    addresses,
    ask,
    costly_reviews,
    invoice_lines,
    send,
    small_review,
)
from benchmarks.neighbours.comparison import Row, Scene
from benchmarks.neighbours.costly import Requests
from benchmarks.neighbours.site import Site
from benchmarks.reviews.load import request_body
from benchmarks.reviews.seeding import index_for_search, seed
from benchmarks.stack import token
from handrail_cli.stack.service import Service
from handrail_service.storage.database import connect

A_REQUEST = "A review request"


async def long_list(site: Site) -> Scene:
    (review,) = await site.start("review")
    costly = costly_reviews(review, "mail", input_data=addresses(8000))
    return Scene("8,000 addresses for a policy's `filter`", costly, A_REQUEST, small_review(review))


async def slow_grant(site: Site) -> Scene:
    (review,) = await site.start("review")
    await _grant(review, "alice", "data.amount < 500")
    await _grant(review, COSTLY_USER, "data.n.all(a, data.n.all(b, data.n.all(c, a + b >= -c)))")
    return Scene(
        "Eight requests at once against a grant that never ends",
        costly_reviews(review, "order", connections=8, input_data={"n": list(range(1000))}),
        "A request that a grant approves",
        lambda: ask(review, request_body("order"), expected="APPROVED"),
    )


async def _grant(review: Service, user: str, when: str) -> None:
    await ask(review, body := request_body("order", user_id=user))
    terms = {"when": when, "max_uses": 1_000_000, "expires_in": 3600}
    item = {"node_exec_id": body["node_exec_id"], "approved": True, "grant": terms}
    await send(review, token(user), "/review/action", {"reviews": [item]})


async def abandoned_searches(what: str, word: str, site: Site) -> Scene:
    review, gateway = await site.start("review", "gateway")
    await small_review(review)()
    await seed(site.database_url, 200_000)
    await index_for_search(site.database_url)
    path = f"/api/review/items?q={word}"
    return Scene(
        f"Ten {what} at once among 200,000 reviews, each left after 0.5 s",
        Requests(review.port, site.ground.reviewer, path, patience=0.5, connections=10),
        "A request, until its notification",
        await notified(site, review, gateway),
    )


async def largest_page(does: str, path: str, site: Site) -> Scene:
    (review,) = await site.start("review")
    await ask(review, request_body("refund", user_id=COSTLY_USER, input_data=invoice_lines(40_000)))
    await seed(site.database_url, 99)
    connection = await connect(site.database_url)
    await connection.execute("""
        UPDATE handrail_review.reviews SET status = 'WAITING', resolution = NULL;
        UPDATE handrail_review.reviewers SET waiting = true;
        DELETE FROM handrail_review.search_backlog;
    """)
    # Indexing and writing out 400 MB would slow the phase alone, and so flatter the ratio.
    await connection.execute("CHECKPOINT")
    await connection.close()
    return Scene(
        f"{does} of 100 reviews of 4 MB each",
        Requests(review.port, site.ground.reviewer, f"/api/review{path}"),
        A_REQUEST,
        # For another node, or these would push the large ones off the reviewer's page.
        lambda: ask(review, request_body("order")),
    )


ROWS: dict[str, Row] = {
    "policy": long_list,
    "grants": slow_grant,
    "searches": partial(abandoned_searches, "searches", "nowhere"),
    "short-searches": partial(abandoned_searches, "searches too short for the index", "zq"),
    "history-page": partial(largest_page, "A history page", "/items?limit=100"),
    "pending-page": partial(largest_page, "A pending list", "/pending?page_size=100"),
}
