"""The limits of runs and resume workers."""

from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, PositiveInt, ValidationError

from handrail import environment, errors

_Seconds = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Limits(BaseModel):
    model_config = ConfigDict(alias_generator=lambda name: environment.PREFIX + name.upper())

    outage_seconds: _Seconds = 600
    """How long a run keeps trying a service or broker that is away."""
    cleanup_seconds: _Seconds = 10
    """How long a run that stops short spends withdrawing reviews and sending its last events."""
    resume_concurrency: Annotated[PositiveInt, Field(le=2000)] = 16
    resume_drain_seconds: _Seconds = 30
    """How long a stopping worker lets its handlers finish."""

    @classmethod
    def from_environment(cls) -> Self:
        try:
            return cls.model_validate(environment.read())
        except ValidationError as error:
            raise errors.ConfigurationError(errors.explain(error)) from None
