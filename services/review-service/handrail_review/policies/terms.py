"""What a review keeps of its policy, so that a later change to the file does not change it."""

from pydantic import BaseModel

from handrail_review.person import Person, one_person


class Stage(BaseModel, frozen=True):
    reviewers: tuple[str, ...] = ()
    quorum: int = 1
    escalate_after: float | None = None
    escalate_to: tuple[str, ...] = ()


class Terms(Stage, frozen=True):
    """The defaults are those of a node that no policy names: its owner decides alone."""

    policy: str | None = None
    fingerprint: str = ""
    """Changes with the policy, which ends the grants made under it."""
    ranking: str = ""
    """Changes with the policy or any above it in the file."""
    stages: tuple[Stage, ...] = ()
    """Where there are some, `quorum` is their sum and `reviewers` is empty."""
    allow_owner: bool = True
    allow_grants: bool = True
    show_run: bool = False
    """Whether its reviewers may read the whole run."""
    expires_in: float | None = None
    remind_every: float | None = None
    allow_delegation: bool = False
    decide_in_slack: bool = False

    @property
    def steps(self) -> tuple[Stage, ...]:
        """The stages; terms without any are their own one stage."""
        return self.stages or (self,)

    def admit(self, person: Person, owner: str, asked: tuple[str, ...]) -> bool:
        """Whether a person counts among those who are `asked` about a review of `owner`'s."""
        is_named = not person.principals.isdisjoint(asked)
        if one_person(person.user_id) == one_person(owner):
            decides_alone = person.user_id == owner and not (self.reviewers or self.stages)
            return self.allow_owner and (is_named or decides_alone)
        return is_named


OWNER_DECIDES = Terms()
