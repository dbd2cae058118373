"""The ways in which a run stops short of an action, each raised so that none can be overlooked."""

from contextvars import ContextVar

from handrail.errors import Erased, HandrailError
from handrail.models import Review

# Why a worker cancels a handler. Its run will be resumed, and withdraws nothing.
WORKER_STOPPED = "The resume worker stopped"

in_resume_handler = ContextVar("handrail_in_resume_handler", default=False)


class Paused(HandrailError):
    """The run leaves to be resumed. Its reviews keep waiting."""

    def __init__(self, review_id: str | None = None, review_url: str | None = None) -> None:
        super().__init__(review_id)
        self.review_id = review_id
        self.review_url = review_url
        """The review's page in the inbox."""

    def __str__(self) -> str:
        return f"Paused for review {self.review_id}" if self.review_id else "Paused"


class _Decided(HandrailError):
    def __init__(self, message: str, review: Review) -> None:
        super().__init__(message)
        self.review = review


class Rejected(_Decided):
    """A reviewer or a policy said no, or the review expired or was withdrawn."""

    @property
    def revise(self) -> bool:
        """Whether it was sent back for a change. Ask again, under the same name and key."""
        return bool(self.review and self.review.revise)


class AlreadyUsed(_Decided):
    """Another attempt took this approval. It may be acting now, or have died while acting."""


class AlreadyDone(AlreadyUsed):
    """Another attempt took this approval and reported success, so the step can be skipped."""


def is_final(error: BaseException) -> bool:
    """Whether trying again could not change `error`, so that a resume worker does not."""
    if isinstance(error, BaseExceptionGroup):
        return all(map(is_final, error.exceptions))
    return isinstance(error, Paused | Rejected | AlreadyUsed | Erased)
