"""The variables that no service reads. A field `name` is the variable `HANDRAIL_NAME`.

Their readers take them one at a time, and some cannot import this. They are declared here so that
`handrail doctor` knows their names, and `make manual` their meanings.
"""

from handrail_service.configuration.settings import Settings


class AgentVariables(Settings):
    key: str | None = None
    """The agent's key. For the hook, prefer `HANDRAIL_KEY_FILE`: a coding agent's commands inherit
    its variables, and Gemini CLI can hide any with `KEY` in its name from hooks."""
    review_url: str
    """The review service."""
    tools_url: str | None = None
    """The tool runner, if the agent calls tools."""
    gateway_url: str | None = None
    """The gateway, as `ws://host/ws`, for a Python `Subscriber` and `handrail watch`."""
    service_key: str | None = None
    """For a trusted back end, where `HANDRAIL_KEY` is not set."""
    amqp_url: str | None = None
    """RabbitMQ, which no agent needs. If it is set, a Python `ResumeWorker` reads its queue there,
    and a run without `HANDRAIL_KEY` sends its events straight there."""


class CommandVariables(Settings):
    token: str | None = None
    """The token to act with."""
    user: str | None = None
    """The user to sign a token for. `handrail dev` sets it to `alice`."""
    cache_dir: str | None = None
    """Where `handrail dev` keeps the servers that it downloads, with no space in the path; by
    default `~/.cache/handrail`, or `/var/cache/handrail` for root."""
    dev_dir: str = ".handrail"
    """Tells the sample agent where its stack's folder is. `handrail dev --demo` sets it."""


class MigrationVariables(Settings):
    review_database_user: str | None = None
    """A role that may then use the review service's rows, and nothing else. As `name:password`,
    it is also made, or given that password."""
    tools_database_user: str | None = None
    """The same for the tool runner."""


class ComposeVariables(Settings):
    port: int = 8080
    """The port of the proxy before the three services."""
    bind: str = "127.0.0.1"
    """The address on which that port and RabbitMQ's are published."""
