"""The record of a change of policies, which holds the rules themselves."""

from datetime import datetime
from typing import Any

from handrail import jsontext
from handrail.models import AuditEvent
from handrail_review.audit.records import SYSTEM, NewRecord, record
from handrail_review.policies.policies import Policies

Rules = dict[str, Any]


def rules_of(policies: Policies) -> Rules:
    """All that decides a request. A policy's `notify` addresses are secrets, and never dumped."""
    marks = [each.model_dump(mode="json", exclude_defaults=True) for each in policies.marks]
    return {
        "policies": [each.model_dump(mode="json", exclude_defaults=True) for each in policies.all],
        "totals": [each.model_dump(mode="json", exclude_defaults=True) for each in policies.totals],
        **({"marks": marks} if marks else {}),
    }


def change(previous: Rules, rules: Rules, at: datetime) -> NewRecord:
    details, digest = rules | {"previous": previous}, jsontext.digest(rules)
    return record(AuditEvent.POLICIES_CHANGED, actor=SYSTEM, at=at, digest=digest, details=details)
