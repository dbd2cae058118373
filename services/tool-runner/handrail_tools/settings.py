"""The tool runner's settings. A field `name` is the variable `HANDRAIL_NAME`."""

from typing import Annotated, Literal, Self

from pydantic import ByteSize, Field, PositiveFloat, PositiveInt, model_validator

from handrail_service.configuration.settings import (
    CommaSeparated,
    Duration,
    HttpUrl,
    Key,
    RestServiceSettings,
    Settings,
    Size,
)


class McpSettings(Settings):
    """Of `/mcp`, and of the MCP servers behind it."""

    mcp_url: HttpUrl | None = None
    """The address of `/mcp` as clients see it; by default, that of each request."""
    mcp_sign_in: Literal["connect", "call"] | None = None
    """`connect` or `call`: when a client with no token gets 401. It needs `HANDRAIL_MCP_URL` and an
    issuer, and lets `/mcp` accept tokens for that URL."""
    mcp_scope: Annotated[str, Field(pattern=r"^[ !#-\[\]-~]*$")] = ""
    """The scopes that a client should ask the provider for, with spaces between them."""
    mcp_wait: Duration = 45
    """How long an MCP call waits for a review or a long-running tool. Clients give up at 60 s."""
    mcp_connect_timeout: Duration = 30
    """How long an MCP server may take to start and list its tools."""
    mcp_server_wait: Duration = 5
    """How long a call, or a listing just after the runner starts, waits for a server that is
    connecting."""
    mcp_refresh_interval: Duration = 30
    """How often an MCP server's tools are listed again."""
    mcp_max_tools: PositiveInt = 1000
    """A server that offers more tools counts as down."""
    mcp_max_event_bytes: Size = ByteSize(16 * 1024**2)
    """The largest message from an MCP server."""


class ToolsSettings(RestServiceSettings, McpSettings):
    review_url: HttpUrl = "http://127.0.0.1:8006"
    """Where the tool runner finds the review service."""
    public_url: HttpUrl | None = None
    """Where browsers reach the inbox, for a result's `review_url`; by default, the address
    above."""
    expose_tool_errors: bool = False
    """Whether a result includes the text of a tool's exception."""
    watch_tools: bool = False
    """Whether a worker is replaced when a file of its tools is saved. `handrail dev` sets it."""
    connections_key: Annotated[list[Key], CommaSeparated] = []
    """Encrypts users' tokens, and has at least 32 characters. To rotate it, list the new one
    first."""

    tool_timeout: Duration = 60
    """How long an ordinary tool may take."""
    long_running_tool_timeout: Duration = 3600
    """How long a long-running tool may take."""
    max_tool_output_bytes: ByteSize = Field(ByteSize(1024**2), ge=2048)
    """A larger output gets `truncated: true`, with its beginning in `partial`."""
    max_tool_calls_per_second: PositiveFloat = 50
    """For each user, or anonymous address, in each process. Further calls get 429."""
    max_tool_call_burst: PositiveInt = 200
    """Calls that may come at once within that rate."""

    max_running_tools: PositiveInt = 256
    """Tools that run at once in each process. Further calls wait for a slot."""
    max_long_running_tools: PositiveInt = 32
    """The same for long-running tools."""
    max_tool_threads: PositiveInt = 64
    """The same for sync tools, in each worker. A thread that outlives its time-out counts until its
    worker is replaced."""
    max_worker_memory: Size | None = None
    """A worker that holds more, with the processes that it starts, is ended and replaced. By
    default it is three quarters of the container's memory, or the machine's."""
    max_tool_waiters: PositiveInt = 4096
    """Requests that may wait for an operation, and as many for a slot. Beyond that, `wait` returns
    at once, and a call that is not stored gets 503."""
    tool_turn_timeout: Duration = 10
    """How long a call waits for a slot. Then a stored call gets `operation_started`, and any other
    503."""
    max_waiting_calls: PositiveInt = 100_000
    """Operations that await review or are queued. A further call gets 503. Simultaneous calls can
    overshoot it."""
    max_waiting_calls_per_user: PositiveInt = 1000
    """The same for one user, who gets 429."""

    stream_wait: Duration = 600
    """How long a streamed call waits for a review or a long-running tool."""
    stream_keep_alive: Duration = 10
    """How often a waiting stream sends a comment, a slow read-only call a space, or an MCP call a
    progress notice."""

    tool_lease: Duration = 15
    """How long a replica may be silent before its running calls count as crashed."""
    max_tool_attempts: PositiveInt = 3
    """How often in all an idempotent or read-only call is tried, if crashes interrupt it."""
    tool_away_timeout: Duration = 300
    """How long a queued call waits for a tool that is not available, or for a thread, process or
    connection."""
    review_recheck_interval: Duration = 30
    """How often a waiting call's review is read, in case a message is lost. It grows up to tenfold
    for an old review."""
    tool_join_window: Duration = 300
    """For how long after a result an equal MCP call that writes may be a retry, so that only a
    person can approve it."""
    tool_result_retention: Duration = 30 * 86400
    """After this long an operation's arguments, facts and result are dropped, unless it is
    `unknown`, and a repeat gets 410."""

    @property
    def inbox_url(self) -> str:
        return (self.public_url or self.review_url).rstrip("/")

    @model_validator(mode="after")
    def _all_that_mcp_sign_in_needs(self) -> Self:
        if self.mcp_sign_in and not (self.mcp_url and self.jwt_issuer):
            raise ValueError("HANDRAIL_MCP_SIGN_IN needs HANDRAIL_MCP_URL and HANDRAIL_JWT_ISSUER")
        return self
