"""Asking again, under the same name and key, for what a reviewer has sent back."""

from handrail.tools.model_calls import derived_id


class Revisions:
    """Each id that is sent back has one successor, so a name and key get one approval at most."""

    def __init__(self) -> None:
        self._sent_back: dict[str, str | None] = {}

    def note(self, sent_back: str, review_id: str | None = None) -> None:
        """`review_id` is the service's name for it, which may have a key's prefix."""
        self._sent_back[sent_back] = review_id

    def latest(self, id: str) -> tuple[str, str | None]:
        """The first from `id` on that is not known to be sent back, and the review before it."""
        revises = None
        while id in self._sent_back:
            id, revises = derived_id(id, "revision"), self._sent_back[id]
        return id, revises
