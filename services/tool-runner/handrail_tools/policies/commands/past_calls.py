"""The stored calls that had no review, as a policy would have seen them."""

from dataclasses import dataclass
from datetime import datetime

from handrail.errors import Unavailable
from handrail_service.internal.past_calls import PastCall, PastCallPage
from handrail_service.storage.database import Database
from handrail_tools.operations.operation import Operation
from handrail_tools.policies import storage
from handrail_tools.toolbox.checks import check_arguments
from handrail_tools.toolbox.registry import Registry

PAGE_SIZE = 200


@dataclass
class PastCalls:
    database: Database
    registry: Registry

    async def since(self, moment: datetime, cursor: str | None) -> PastCallPage:
        page = await storage.unreviewed_since(self.database.unhurried, moment, cursor, PAGE_SIZE)
        items = [await self._as_judged(operation) for operation in page.items]
        return PastCallPage(items=items, next_cursor=page.next_cursor)

    async def _as_judged(self, operation: Operation) -> PastCall:
        offer, arguments = self.registry.get(operation.tool_name), operation.arguments
        if offer and arguments is not None:
            try:
                arguments = (await check_arguments(offer.tool, arguments)).data
            except Unavailable:
                raise
            except Exception:
                # Today's tool refuses them, so they are judged as they were sent.
                offer = None
        return PastCall(
            operation_id=operation.id,
            tool_name=operation.tool_name,
            user_id=operation.user_id,
            agent=operation.agent,
            session_id=operation.session_id,
            arguments=arguments,
            has_facts=bool(offer and offer.tool._has_facts),
            parameters=offer.tool.parameters if offer else None,
            status=operation.status,
            was_dispatched=operation.attempts > 0,
            created_at=operation.created_at,
        )
