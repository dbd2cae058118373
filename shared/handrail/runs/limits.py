"""The limits of runs and resume workers."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from handrail import environment, errors

_Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Limits(BaseModel):
    model_config = ConfigDict(alias_generator=lambda name: environment.PREFIX + name.upper())

    outage_seconds: _Seconds = 600
    """How long a run retries a service or broker that is down, before `Unavailable`. A run that
    completes waits as long for its events to be confirmed."""
    cleanup_seconds: _Seconds = 10
    """How long a run that ends early spends on each of reporting its outcome, withdrawing its
    reviews and sending its last events."""
    resume_concurrency: Annotated[PositiveInt, Field(le=2000)] = 16
    """Messages that a Python resume worker holds at once. It handles each run's one at a time."""
    resume_drain_seconds: _Seconds = 30
    """How long a stopping resume worker waits for its handlers. Python's sync ones always
    finish."""

    @classmethod
    def of(cls, settings: environment.Values) -> Self:
        try:
            return cls.model_validate(settings)
        except ValidationError as error:
            raise errors.ConfigurationError(errors.explain(error)) from None
