"""The settings that services share. A field `name` is the variable `HANDRAIL_NAME`.

In every settings.py, a field's docstring is its entry in the manual: `make manual` copies it.
"""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
    model_validator,
)

from handrail import environment, jsontext
from handrail.errors import ConfigurationError, problems
from handrail.models.base import LONGEST_SECONDS
from handrail.models.events import MAX_EVENT_BYTES
from handrail_service.configuration import providers

MIN_KEY_LENGTH = 32
_SECONDS_IN = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_DURATION_PART = r"(\d+(?:\.\d+)?) *(ms|[smhdw]) *"
# Not a lone M, which some people type for months.
_UNIT_SPELT_OUT = re.compile(
    r"(?i)(?<![a-z])((sec(ond)?|min(ute)?|hour|hr|day|week)s?|[sdhw])(?![a-z])", re.ASCII
)


def parse_duration(value: Any) -> Any:
    """Seconds from `90`, `"90s"`, `"1h30m"` or `"7 Days"`."""
    if not isinstance(value, str):
        return value
    text = _UNIT_SPELT_OUT.sub(lambda unit: unit[0][0].lower(), " ".join(value.split()))
    if re.fullmatch(r"\d+(\.\d+)?", text):
        return float(text)
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        raise ValueError(f"{value!r} is not a duration such as 30s, 15m, 4h, 7d or 1h30m")
    parts = re.findall(_DURATION_PART, text)
    return sum(float(amount) * _SECONDS_IN[unit] for amount, unit in parts)


def _split(value: Any) -> Any:
    return environment.split_list(value) if isinstance(value, str) else value


def url_of(*schemes: str) -> AfterValidator:
    def check(url: str) -> str:
        if not url.isprintable():
            raise ValueError("holds a line break or another character that does not show")
        try:
            parts = urlsplit(url)
        except ValueError:
            # The parser's message may quote a password.
            raise ValueError("is not a URL") from None
        if parts.scheme not in schemes:
            raise ValueError(f"must start with {' or '.join(f'{s}://' for s in schemes)}")
        # Cut short at such a character, a password would pass for a host, and reach the log.
        is_cut = "@" in parts.path + parts.fragment or ("@" in parts.query and not parts.path)
        if is_cut and "https" not in schemes:
            raise ValueError("has a /, ? or # before its @; percent-encode the password")
        return url

    return AfterValidator(check)


CommaSeparated = BeforeValidator(_split)
Duration = Annotated[
    float, Field(gt=0, le=LONGEST_SECONDS, strict=True), BeforeValidator(parse_duration)
]
Size = Annotated[ByteSize, Field(gt=0)]
Key = Annotated[str, Field(min_length=MIN_KEY_LENGTH)]
HttpUrl = Annotated[str, url_of("http", "https")]
DatabaseUrl = Annotated[str, url_of("postgresql", "postgres", "postgresql+asyncpg")]
StreamUrl = Annotated[str, url_of("rabbitmq-stream", "rabbitmq-stream+tls")]


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, hide_input_in_errors=True)

    @classmethod
    def from_environment(cls, variables: Mapping[str, str] | None = None) -> Self:
        """Read this process's environment, or `variables` alone where given."""
        values = {
            name.removeprefix(environment.PREFIX).lower(): value
            for name, value in environment.read(variables).items()
        }
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise ConfigurationError("\n".join(map(_explain, problems(error)))) from None

    def __repr_args__(self) -> list[tuple[str, Any]]:
        # Keys and addresses with passwords must not reach a log or a traceback.
        return []


def _explain(problem: dict[str, Any]) -> str:
    if not problem["loc"]:
        return str(problem["msg"])
    name = environment.PREFIX + problem["loc"][0].upper()
    return f"{name} is not set" if problem["type"] == "missing" else f"{name}: {problem['msg']}"


class IdentitySettings(Settings):
    jwt_secret: Key | None = None
    """Verifies HS256 user tokens. It needs 32 characters, and must differ from the service key."""
    jwks_url: HttpUrl | None = None
    """In place of a secret: the public keys that verify RSA, ECDSA and EdDSA tokens."""
    jwks_max_age: Duration = 300
    """How often the keys are fetched again. An unknown key id also fetches them, at most once a
    second."""
    jwt_issuer: str | None = None
    """The `iss` that tokens must have. `HANDRAIL_JWKS_URL` needs it."""
    jwt_audience: str = "authenticated"
    """The `aud` of tokens that call tools and cannot decide."""
    review_audience: str | None = "handrail-review"
    """The `aud` that deciding needs, and that the tool runner refuses. With
    `HANDRAIL_REVIEW_CLIENTS` it has no default; if you set both, deciding needs both."""
    review_clients: Annotated[list[str], CommaSeparated] = []
    """The OAuth clients whose tokens alone can decide. They cannot call tools."""
    jwt_clients: Annotated[list[str], CommaSeparated] = []
    """If set, tokens are accepted only from these OAuth clients and the review clients. These
    clients' tokens may then lack an `aud`."""
    jwt_user_claim: str = "sub"
    """The claim with the user's id."""
    jwt_groups_claim: str = "groups"
    """The claim with the user's groups, as a string or a list."""
    jwt_role_claim: str = "role"
    """The claim with the user's roles. Each of these three claims may be a dotted path, such as
    `realm_access.roles`."""
    admins: Annotated[list[str], CommaSeparated] = []
    """The ids of users who are admins, whatever their role."""
    auditor_role: Annotated[str, Field(min_length=1)] | None = None
    """The role of auditors, who read whatever an admin reads."""
    service_key: Annotated[list[Key], CommaSeparated] = []
    """The secret of the tool runner and trusted back ends, of at least 32 characters. List
    several while you rotate it. Only the gateway starts without one."""

    @model_validator(mode="before")
    @classmethod
    def _review_clients_need_no_audience(cls, values: dict[str, Any]) -> dict[str, Any]:
        return {"review_audience": None} | values if values.get("review_clients") else values

    @model_validator(mode="after")
    def _one_way_to_verify(self) -> Self:
        if (self.jwt_secret is None) == (self.jwks_url is None):
            raise ValueError("Set exactly one of HANDRAIL_JWT_SECRET and HANDRAIL_JWKS_URL")
        if self.jwks_url and not self.jwt_issuer:
            raise ValueError("HANDRAIL_JWKS_URL needs HANDRAIL_JWT_ISSUER")
        if not set(self.jwt_clients).isdisjoint(self.review_clients):
            raise ValueError("No client can be in HANDRAIL_JWT_CLIENTS and HANDRAIL_REVIEW_CLIENTS")
        if self.auditor_role == "admin":
            raise ValueError("HANDRAIL_AUDITOR_ROLE cannot be admin, which makes a user an admin")
        if self.jwt_secret in self.service_key:
            raise ValueError(
                "HANDRAIL_SERVICE_KEY must differ from HANDRAIL_JWT_SECRET, "
                "or an agent could sign a reviewer's token"
            )
        return self

    @model_validator(mode="after")
    def _nobody_passes_for_another(self) -> Self:
        if providers.is_entra(self.jwt_issuer) and self.jwt_user_claim == "sub":
            raise ValueError(providers.PAIRWISE_SUBJECT)
        if providers.is_google(self.jwt_issuer) and not self.jwt_clients:
            raise ValueError(
                "Google gives anyone's service account a token for any audience. "
                "List your agents' clients in HANDRAIL_JWT_CLIENTS"
            )
        for name in ("jwt_user_claim", "jwt_groups_claim", "jwt_role_claim"):
            if providers.is_edited_by_users(claim := getattr(self, name)):
                raise ValueError(
                    f"HANDRAIL_{name.upper()} is {claim}, which users can edit. "
                    "Use a claim that only you can set, such as one in app_metadata"
                )
        return self

    @property
    def who_decides(self) -> dict[str, str]:
        """The settings that keep owners and agents from approving only if services share them."""
        return {
            "HANDRAIL_REVIEW_AUDIENCE": self.review_audience or "",
            "HANDRAIL_REVIEW_CLIENTS": ",".join(sorted(set(self.review_clients))),
            "HANDRAIL_JWT_USER_CLAIM": self.jwt_user_claim,
        }


class ServiceSettings(IdentitySettings):
    amqp_url: Annotated[list[Annotated[str, url_of("amqp", "amqps")]], CommaSeparated]
    """RabbitMQ, as `amqp://user:password@host/vhost`. A list of nodes is tried in turn."""
    allowed_origins: Annotated[list[str], CommaSeparated] = []
    """Other sites, or `*`, whose pages may call the services. Once set, it also limits which may
    open sockets."""
    root_path: Annotated[str, Field(pattern=r"^(/[A-Za-z0-9._~-]+)*$")] = ""
    """The path prefix that a proxy strips."""
    log_level: Annotated[
        Literal["debug", "info", "warning", "error"], BeforeValidator(str.lower)
    ] = "info"
    """`debug`, `info`, `warning` or `error`. Logs are JSON lines."""
    max_json_depth: Annotated[int, Field(ge=4, le=200)] = jsontext.MAX_DEPTH
    """How deeply bodies, frames and events' payloads may nest. A deeper body gets 422."""
    max_event_bytes: Size = ByteSize(MAX_EVENT_BYTES)
    """A larger event gets `truncated: true`, and loses its inputs and outputs, then unknown keys
    and other long values."""
    drain_timeout: Duration = 25
    """How long a service has to finish its work after SIGTERM. Wait 10 s longer before you kill
    it."""


class StreamSettings(Settings):
    """For the services that read the event stream."""

    stream_url: Annotated[list[StreamUrl], CommaSeparated] = []
    """`rabbitmq-stream://user:password@host:5552/vhost` or `rabbitmq-stream+tls://…`, or several.
    It is cheaper to read than AMQP, and needs the `rabbitmq_stream` plugin."""
    stream_timeout: Duration = 10
    """How long the broker may withhold what it has confirmed before the reader reconnects."""
    replay_window: Duration = 3600
    """How far back events are replayed, and a repeated `event_id` is recognised. Give every replica
    the same value, and the same `HANDRAIL_MAX_REPLAY_BYTES`."""
    max_replay_bytes: Size = ByteSize(256 * 1024**2)
    """The window's size, counting an event as its JSON plus 512 bytes. Whoever holds the most loses
    their oldest events first."""


class RestServiceSettings(ServiceSettings):
    """For the two services that keep state and serve REST."""

    service_key: Annotated[list[Key], CommaSeparated] = Field(min_length=1)
    database_url: DatabaseUrl
    """PostgreSQL, as `postgres://user:password@host/database`."""
    database_direct_url: DatabaseUrl | None = None
    """The same database with no pooler before it. Needed only with a pooler in transaction mode."""
    database_pool_size: PositiveInt = 10
    """Connections in each process's pool."""
    config: Path | None = None
    """The configuration file, by default `./handrail.toml`. Give both services the same one."""
    max_body_bytes: Size = ByteSize(4 * 1024**2)
    """A larger request gets 413."""
    proxy_url: HttpUrl | None = None
    """The address of a proxy in front of all three services. `HANDRAIL_PUBLIC_URL` then defaults
    to it, and `HANDRAIL_MCP_URL` to the public address with `/mcp`."""

    @model_validator(mode="before")
    @classmethod
    def _behind_one_address(cls, values: dict[str, Any]) -> dict[str, Any]:
        if not values.get("proxy_url"):
            return values
        public = values.get("public_url") or values["proxy_url"]
        return {"public_url": public, "mcp_url": f"{public.rstrip('/')}/mcp"} | values

    @property
    def listening_url(self) -> str:
        return self.database_direct_url or self.database_url
