"""The review steps of an executor that pauses a node and comes back to it."""

import uuid
from typing import Any

from handrail import jsontext
from handrail.events import EventPublisher
from handrail.models import (
    ExecutionEventType,
    ExecutionStatus,
    ReviewDecision,
    ReviewRequest,
    ReviewResult,
    ReviewStatus,
)
from handrail.review.client import ReviewClient, decision_in, find_review


class HITLReviewHelper:
    """Each call reads its settings from the environment and makes its own connection."""

    @staticmethod
    async def handle_review_decision(
        input_data: Any,
        user_id: str,
        node_id: str,
        node_exec_id: str,
        graph_exec_id: str,
        graph_id: str,
        graph_version: int,
        block_name: str = "Block",
        editable: bool = False,
        *,
        resume_queue: str | None = None,
    ) -> ReviewDecision | None:
        """The decision, or None for "pause". Only one call ever sees `first_use`."""
        request = ReviewRequest(
            input_data=input_data,
            user_id=user_id,
            node_id=node_id,
            node_exec_id=node_exec_id,
            graph_exec_id=graph_exec_id,
            graph_id=graph_id,
            graph_version=graph_version,
            block_name=block_name,
            editable=editable,
            resume_queue=resume_queue,
            claim=uuid.uuid4().hex,
        )
        async with ReviewClient() as reviews:
            return decision_in(await reviews.request(request))

    @staticmethod
    async def check_approval(
        *,
        node_exec_id: str,
        user_id: str | None = None,
        graph_exec_id: str | None = None,
        node_id: str | None = None,
        input_data: Any = None,
    ) -> ReviewResult | None:
        """The result if the review is approved and matches all that is given. Only reads."""
        async with ReviewClient() as reviews:
            review = await find_review(reviews, node_exec_id)
        if review is None or review.status is not ReviewStatus.APPROVED:
            return None
        expected = {"user_id": user_id, "graph_exec_id": graph_exec_id, "node_id": node_id}
        if any(value not in (None, getattr(review, name)) for name, value in expected.items()):
            return None
        if input_data is not None and not jsontext.same(
            jsontext.plain(input_data), review.original_payload
        ):
            return None
        return ReviewResult(
            data=review.payload,
            status=review.status,
            message=review.review_message or "",
            processed=review.processed,
            node_exec_id=node_exec_id,
        )

    @staticmethod
    async def get_or_create_human_review(**request: Any) -> ReviewResult | None:
        """Takes the fields of `ReviewRequest`. The result, or None while the review waits."""
        async with ReviewClient() as reviews:
            answer = await reviews.request(ReviewRequest(**request))
        return answer.decision.review_result if answer.decision else None

    @staticmethod
    async def update_node_execution_status(
        *,
        user_id: str,
        graph_id: str,
        graph_exec_id: str,
        node_id: str,
        node_exec_id: str,
        status: ExecutionStatus | str,
        **fields: Any,
    ) -> None:
        """Publish a node event; `fields` are those of `NodeExecutionEvent`."""
        event = {
            "event_type": ExecutionEventType.NODE_EXEC_UPDATE,
            "user_id": user_id,
            "graph_id": graph_id,
            "graph_exec_id": graph_exec_id,
            "node_id": node_id,
            "node_exec_id": node_exec_id,
            "status": status,
        }
        async with EventPublisher() as publisher:
            await publisher.publish(event | fields)

    @staticmethod
    async def update_review_processed_status(*, node_exec_id: str, processed: bool = True) -> bool:
        """Mark a decided review processed, and return the mark. It never goes back to false."""
        async with ReviewClient() as reviews:
            review = await reviews.get(node_exec_id)
            if review.processed or not processed or review.status is ReviewStatus.WAITING:
                return review.processed
            # Reading the decision makes the mark; with no claim, it leaves `first_use` alone.
            ids = {"user_id", "node_id", "node_exec_id", "graph_exec_id", "graph_id"}
            again = ReviewRequest(
                **review.model_dump(include=ids),
                graph_version=review.graph_version,
                input_data=review.original_payload,
            )
            return (await reviews.request(again)).review.processed
