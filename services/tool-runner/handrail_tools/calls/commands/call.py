"""The one way in which a tool is called, whatever the route."""

from dataclasses import dataclass, replace

from handrail.models import ToolCall
from handrail.tools import results
from handrail_service.continuity.guard import Continuity
from handrail_service.identity.callers import Caller
from handrail_service.process.fairness import on_behalf_of
from handrail_service.process.health import Health
from handrail_tools.calls.acceptance import MAX_QUOTED_NAME, Accepted, accept
from handrail_tools.calls.access import Principal, RateLimit, principal_of
from handrail_tools.calls.answers import Answer
from handrail_tools.calls.commands.refuse import Refusals
from handrail_tools.calls.commands.stored import StoredCalls
from handrail_tools.calls.commands.unstored import UnstoredCalls
from handrail_tools.calls.opening import Join
from handrail_tools.reviews.commands.gate import Gate
from handrail_tools.reviews.commands.tokens import CallTokens
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.dispatch import ProgressListener
from handrail_tools.toolbox.registry import Registry


@dataclass
class Calls:
    """Makes the checks that every call must pass, and hands on those that do."""

    rate: RateLimit
    health: Health
    continuity: Continuity
    registry: Registry
    gate: Gate
    tokens: CallTokens
    refusals: Refusals
    stored: StoredCalls
    unstored: UnstoredCalls
    settings: ToolsSettings

    async def call(
        self,
        caller: Caller,
        call: ToolCall,
        address: str,
        join: Join | None = None,
        on_progress: ProgressListener | None = None,
    ) -> Answer:
        """Answer a short call with its result, and any other with its operation."""
        who = principal_of(caller, call, address)
        self.rate.spend(who.rate_key)
        self.health.refuse_if_draining()
        self.continuity.refuse_if_held()
        offer = await self.registry.get_once_started(call.name)
        with on_behalf_of(caller.party_for(who.user_id)):
            if who.may_know_of(offer):
                answer = await self._check_and_call(call, who, join, on_progress)
            else:
                need_login = results.need_login(call.name[:MAX_QUOTED_NAME])
                answer = await self.refusals.refuse(call, who, need_login)
        if call.resume_queue is None:
            return answer
        return await self.stored.resume_at_end(answer, who, call.resume_queue)

    async def _check_and_call(
        self,
        call: ToolCall,
        who: Principal,
        join: Join | None,
        on_progress: ProgressListener | None,
    ) -> Answer:
        stopped = await self.refusals.by_stop(call, who)
        unjudged = not stopped and who.signed_in and await self.gate.lack_of_policy(call.name)
        accepted = await accept(call, who, self.registry, self.settings)
        if not isinstance(accepted, Accepted):
            return await self.refusals.refuse(call, who, stopped or accepted)
        # An MCP client never learns its call's id, and only a reviewed call can be joined.
        retry_is_new = join is not None and not accepted.offer.reviewed
        join = None if retry_is_new else join
        is_stored, refusal = who.signed_in and accepted.offer.is_stored, stopped or unjudged
        if is_stored and not refusal:
            account = await self.tokens.account_for(accepted.offer.tool, who.user_id)
            if isinstance(account, dict):
                refusal = account
            elif account:
                accepted = replace(accepted, account=account)
        if refusal:
            if join:
                return await self.stored.refuse_unless_retry(accepted, join, refusal)
            return await self.refusals.refuse(call, who, refusal)
        if is_stored:
            return await self.stored.call(accepted, join, on_progress, retry_is_new)
        return await self.unstored.call(accepted, on_progress)
