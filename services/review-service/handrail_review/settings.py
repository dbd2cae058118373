"""The review service's settings. A field `name` is the variable `HANDRAIL_NAME`."""

import base64
import re
from contextlib import suppress
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, ByteSize, Field, PositiveInt, model_validator

from handrail.models.base import LONGEST_SECONDS, Id
from handrail_service.configuration.settings import (
    CommaSeparated,
    Duration,
    HttpUrl,
    Key,
    RestServiceSettings,
    Settings,
    Size,
    StreamSettings,
    parse_duration,
    url_of,
)

RUN_RETENTION = 7 * 86400


def _check_unit(value: object) -> object:
    """Someone who means days or months would lose all content within minutes, and for good."""
    if isinstance(value, str) and re.fullmatch(r"[\d. ]+m?", value.strip()):
        raise ValueError(f"{value!r} needs a clear unit, as in 90d, 12h, 30min or 45s")
    return value


class InboxSettings(RestServiceSettings):
    public_url: HttpUrl | None = None
    """Where browsers reach the inbox, with any path prefix. Links start with it."""
    gateway_url: Annotated[str, url_of("ws", "wss")] | None = None
    """Where browsers reach the gateway; by default, `/ws` beside the inbox."""
    tools_url: HttpUrl | None = None
    """Where browsers reach the tool runner; by default, the inbox's own address."""
    oidc_client_id: str | None = None
    """The client that you registered for signing in."""
    oidc_client_secret: str | None = None
    """Its secret. A public client has none."""
    oidc_scope: str = "openid profile"
    """Add any scope that your provider needs for groups or refresh tokens."""
    oidc_parameters: str = ""
    """Extra parameters for the sign-in request, such as `audience=handrail-reviews`."""
    oidc_discovery_url: HttpUrl | None = None
    """The provider's configuration; by default, the issuer's well-known address."""
    session_secret: Key | None = None
    """An optional secret of at least 32 characters, which also protects stored sessions. Changing
    it signs everyone out."""
    session_max_age: Duration = 24 * 3600
    """After this long, a reviewer must sign in again."""
    max_sessions_per_user: PositiveInt = 20
    """A further session ends the user's oldest."""
    inbox_max_waiting: PositiveInt = 5000
    """Waiting reviews that the page loads. It says so if it leaves older ones out."""

    @model_validator(mode="after")
    def _all_that_sign_in_needs(self) -> Self:
        if self.oidc_client_secret and not self.oidc_client_id:
            raise ValueError("HANDRAIL_OIDC_CLIENT_SECRET needs HANDRAIL_OIDC_CLIENT_ID")
        if self.oidc_client_id and not self.public_url:
            raise ValueError("HANDRAIL_OIDC_CLIENT_ID needs HANDRAIL_PUBLIC_URL")
        if self.oidc_client_id and not (self.jwt_issuer or self.oidc_discovery_url):
            raise ValueError("HANDRAIL_OIDC_CLIENT_ID needs HANDRAIL_JWT_ISSUER")
        if self.oidc_client_id and "review_audience" not in self.model_fields_set:
            # No provider issues the default audience unasked, so nobody could decide.
            raise ValueError(
                "HANDRAIL_OIDC_CLIENT_ID needs HANDRAIL_REVIEW_CLIENTS or HANDRAIL_REVIEW_AUDIENCE "
                "on every service, to tell the inbox's tokens from agents'. "
                f"Most providers need HANDRAIL_REVIEW_CLIENTS={self.oidc_client_id}"
            )
        return self

    @property
    def inbox_prefix(self) -> str:
        """What the inbox's paths start with, as browsers see them."""
        return urlsplit(self.public_url or "").path.rstrip("/") or self.root_path


def _check_key(text: str) -> str:
    with suppress(ValueError):
        if len(base64.b64decode(text.strip(), validate=True)) == 32:
            return text
    raise ValueError("must be the base64 of 32 bytes")


class AuditSettings(Settings):
    audit_key: Annotated[str, AfterValidator(_check_key)] | None = None
    """Signs the log. `handrail audit new-key` prints one: the base64 of a 32-byte Ed25519 seed.
    Without it, records are still chained, but exports never verify."""
    audit_checkpoint_interval: Duration = 60
    """How often the log is signed, if it has grown."""


class DeliverySettings(Settings):
    delivery_timeout: Duration = 15
    """How long one attempt at a webhook or message may take."""
    delivery_attempts: PositiveInt = 30
    """After this many attempts, a delivery waits for an admin to retry it."""
    delivery_first_retry: Duration = 5
    """The pause after a first failure. It doubles with each further one, with jitter."""
    delivery_longest_retry: Duration = 3600
    """The longest such pause."""
    delivery_retention: Duration = 30 * 86400
    """A delivery that has not arrived by then is dropped, and the log counts it."""
    webhook_concurrency: PositiveInt = 8
    """Requests that each process sends to one webhook at a time."""
    notify_excerpt_length: Annotated[int, Field(ge=0)] = 0
    """Characters of the payload that a message shows. No erasure reaches a sent message."""


class HistorySettings(StreamSettings):
    run_retention: Annotated[
        float, Field(ge=0, le=LONGEST_SECONDS, strict=True), BeforeValidator(parse_duration)
    ] = RUN_RETENTION
    """How long a run or step is kept after its latest event. With `0`, nothing is recorded, and
    earlier records last seven days."""


class ReviewSettings(InboxSettings, AuditSettings, DeliverySettings, HistorySettings):
    review_url: HttpUrl = "http://127.0.0.1:8006"
    """Stands in for `HANDRAIL_PUBLIC_URL` in links, where that is not set."""
    personal_key_nodes: Annotated[list[Id], CommaSeparated] = []
    """Globs of the nodes that personal keys may use. With none, personal keys are off."""
    tools_internal_url: HttpUrl = "http://127.0.0.1:8007"
    """Where the review service finds the tool runner, to check edits and erase calls."""
    content_retention: Annotated[Duration, BeforeValidator(_check_unit)] | None = None
    """Finished reviews and calls are erased this long after their last change, and by default
    never. Write `90d`, since `90` and `6m` are refused as unclear."""
    max_message_length: PositiveInt = 2000
    """Characters in a reviewer's message. More get 422."""
    max_action_items: PositiveInt = 500
    """Votes in one request. More get 422."""
    max_waiters: PositiveInt = 10_000
    """Requests that one process holds open for a decision. A further one gets 503, but its review
    is stored."""
    max_waiting_per_run: PositiveInt = 10_000
    """Waiting reviews in one run. A further one gets 429."""
    max_grants_per_node: PositiveInt = 100
    """Standing approvals for one owner, graph and node. A further one gets 400."""
    max_check_time: Duration = 2
    """Processor time to check an `edit_schema` or a grant's `when`. Past it, the edit is refused,
    or the grant does not apply."""
    max_check_memory: Size = ByteSize(1024**3)
    """Memory for such a check."""
    max_check_processes: PositiveInt = 2
    """Checks at once, of which one caller may use half. Others queue for up to 30 s, and then get
    503."""

    @property
    def url_in_links(self) -> str:
        return self.public_url or self.review_url
