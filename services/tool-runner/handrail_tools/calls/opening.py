"""How an accepted call becomes an operation."""

import uuid
from dataclasses import dataclass
from datetime import timedelta

from handrail import jsontext
from handrail.models import OperationStatus as Status
from handrail_tools.calls.acceptance import Accepted
from handrail_tools.operations.operation import KEY_SCOPE, Operation
from handrail_tools.operations.versions import identity_of
from handrail_tools.reviews.requests import terms_for
from handrail_tools.toolbox.registry import BUILT_IN

# For this long after a call's end, an equal one is taken to ask for the result that it never got.
RESULT_WAITS_FOR = timedelta(hours=1)


@dataclass(frozen=True, slots=True)
class Join:
    """Join the user's equal call of a reviewed tool: the one with `key`, or one not answered."""

    key: str | None = None
    names_session: bool = False

    def session_for(self, new: Operation) -> str | None:
        """The only session to look in, if any. A retry names the same session as its original."""
        return new.session_id if self.names_session and not self.key else None

    def passes_over(self, earlier: Operation, new: Operation) -> bool:
        """Whoever is told that a tool has changed must be able to call it again."""
        has_changed = not earlier.tool_identity.runs_on(new.tool_identity)
        return not self.key and earlier.status is Status.FAILED and has_changed


def open_operation(accepted: Accepted, join: Join | None) -> Operation:
    call, offer = accepted.call, accepted.offer
    assert accepted.who.user_id and accepted.fingerprint, "only some calls are stored"
    identity, account = identity_of(offer.tool), accepted.account
    terms = terms_for(offer, call.context) if offer.reviewed else {}
    if account:  # Even with no review, since a policy may come while the call is queued.
        terms["connection"] = account.shown.model_dump()
    if offer.source == BUILT_IN and accepted.who.agent:
        key = accepted.who.key
        terms[KEY_SCOPE] = key.model_dump(include={"nodes", "connections"}) if key else {}
    return Operation(
        id=uuid.uuid4().hex,
        user_id=accepted.who.user_id,
        agent=accepted.who.agent,
        session_id=call.session_id,
        tool_call_id=call.tool_call_id,
        tool_name=call.name,
        fingerprint=accepted.fingerprint,
        join_key=jsontext.digest(join.key) if join and join.key else None,
        opening=call.opening,
        groups=sorted(accepted.who.groups),
        reviewed=offer.reviewed,
        read_only=bool(offer.tool.read_only),
        idempotent=bool(offer.tool.idempotent),
        status=Status.AWAITING_REVIEW if offer.reviewed else Status.QUEUED,
        arguments=accepted.arguments.data if offer.reviewed else accepted.given,
        review_terms=terms or None,
        tool_digest=identity.digest,
        tool_version=identity.version,
        account_id=account.id if account else None,
    )
