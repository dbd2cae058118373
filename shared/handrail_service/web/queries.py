"""The query parameters that several routes take."""

from datetime import UTC, datetime, tzinfo
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, PlainValidator, ValidationInfo

from handrail.models.base import RequestModel
from handrail.models.reviews import MAX_WAIT_SECONDS
from handrail_service.web.moments import read_moment
from handrail_service.zones import read_zone

Cursor = Annotated[
    str, Field(pattern=r"^[0-9]{1,18}$", description="The `next_cursor` of the page before.")
]
PageNumber = Annotated[int, Field(ge=1, le=1_000_000)]
PageSize = Annotated[int, Field(ge=1, le=100)]


def _since(text: str, given: ValidationInfo) -> datetime:
    return read_moment(text, zone=given.data.get("tz", UTC))


def _until(text: str, given: ValidationInfo) -> datetime:
    return read_moment(text, is_end=True, zone=given.data.get("tz", UTC))


def _after_since(until: datetime, given: ValidationInfo) -> datetime:
    if (since := given.data.get("since")) and until <= since:
        raise ValueError("The period ends before it begins: `until` is not after `since`")
    return until


Zone = Annotated[
    tzinfo,
    PlainValidator(read_zone, json_schema_input_type=str),
    Field(description="Such as `Europe/Paris`, for dates that name no zone. UTC by default."),
]
Since = Annotated[
    datetime,
    PlainValidator(_since, json_schema_input_type=str),
    Field(description="A date, a time (UTC unless it says), or a duration ago such as `24h`."),
]
Until = Annotated[
    datetime,
    PlainValidator(_until, json_schema_input_type=str),
    Field(description="As `since`. A date includes that whole day."),
]


class Period(BaseModel):
    tz: Zone = Field(default_factory=lambda: UTC)
    since: Since | None = None
    until: Annotated[Until, AfterValidator(_after_since)] | None = None


class WaitQuery(BaseModel):
    wait: Annotated[float, Field(ge=0, le=MAX_WAIT_SECONDS)] = 0


class PageQuery(RequestModel):
    cursor: Cursor | None = None
    limit: Annotated[int, Field(ge=1, le=1000)] = 100
