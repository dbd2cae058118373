"""What an erasure must admit is left."""

from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import NamedTuple

from handrail import models
from handrail.models import Remainder
from handrail.models.erasures import RunName
from handrail_review.erasure.erasure import Erasure


class KeptAmounts(NamedTuple):
    how_many: int = 0
    until: datetime | None = None


class Left(NamedTuple):
    amounts: KeptAmounts = KeptAmounts()
    spared: Sequence[RunName] = ()
    spared_count: int = 0
    run_has_content: bool = False
    in_slack: int = 0


def show(erasure: Erasure, left: Left) -> models.Erasure:
    is_done = erasure.finished_at is not None
    return models.Erasure.model_validate(
        vars(erasure)
        | {
            "status": "done" if is_done else "running",
            "waiting_for": erasure.progress.waiting_for,
            "erased": erasure.progress.erased,
            "run_count": erasure.progress.run_count,
            "spared": left.spared,
            "remaining": list(_remaining(erasure, left)) if is_done else [],
        }
    )


def _remaining(erasure: Erasure, left: Left) -> Iterator[Remainder]:
    """The details are shown to admins as they are, so they use no names from the code."""
    if left.run_has_content and (run := erasure.progress.run):
        detail = (
            f"The rest of its run, {run.graph_exec_id} of the user {run.user_id}, still holds "
            "content, which may repeat what was erased. Erase that run to remove it."
        )
        yield Remainder(kind="run", detail=detail, **run.model_dump())
    if count := left.spared_count:
        detail = (
            f"Some runs were spared ({count:,} of them), since an action in each is under way or "
            "nobody knows how it ended. Once those are settled, erase them again."
        )
        yield Remainder(kind="unsettled", count=count, detail=detail)
    if count := erasure.progress.permanent_records:
        detail = (
            f"Some older audit records keep their content for good ({count:,} of them). They were "
            "written before records could be erased, and changing one would make the audit log "
            "fail its check."
        )
        yield Remainder(kind="audit_format_1", count=count, detail=detail)
    if (amounts := left.amounts).how_many:
        detail = (
            f"Recent amounts still count towards spending limits ({amounts.how_many:,} of them), "
            "until their period has passed. They are kept with no name, but someone with access "
            "to the database could confirm a guess at whose they are."
        )
        yield Remainder(kind="totals", count=amounts.how_many, until=amounts.until, detail=detail)
    if count := left.in_slack:
        detail = (
            f"Some messages in Slack may still show what was erased ({count:,} of them). Each is "
            "rewritten as soon as Slack answers."
        )
        yield Remainder(kind="slack", count=count, detail=detail)
    if erasure.in_stream:
        detail = (
            "The message broker, RabbitMQ, keeps any earlier activity until it drops it, normally "
            "within two days. Handrail does not show or record it again."
        )
        yield Remainder(kind="stream", detail=detail)
    if erasure.progress.found_no_runner:
        detail = (
            "No tool runner answered, and none has ever been in touch. If you do run one, its "
            "calls are not erased: make sure that the review service can reach it, and erase again."
        )
        yield Remainder(kind="tool_runner", detail=detail)
