"""The settings of a development stack: what the user gave, and defaults for the rest."""

from collections.abc import Mapping
from pathlib import Path

from handrail.environment import split_list
from handrail.errors import ConfigurationError, HandrailError
from handrail_cli.services import SERVICES
from handrail_cli.stack.ports import HOST, free_port, is_free

DEFAULT_USER = "alice"
CODING_AGENTS_NODES = "claude-code.*,codex.*,gemini.*"
DEMO_CONFIG = Path(__file__).parents[1] / "demo/handrail.toml"
_ORIGINS = "HANDRAIL_ALLOWED_ORIGINS"
_USERS_OF = {
    "HANDRAIL_DATABASE_URL": ("review", "tools"),
    "HANDRAIL_DATABASE_DIRECT_URL": ("review", "tools"),
    "HANDRAIL_STREAM_URL": ("gateway", "review"),
    "HANDRAIL_SERVICE_KEY": ("review", "tools"),
    "HANDRAIL_AUDIT_KEY": ("review",),
    "HANDRAIL_SESSION_SECRET": ("review",),
    "HANDRAIL_OIDC_CLIENT_SECRET": ("review",),
    "HANDRAIL_CONNECTIONS_KEY": ("tools",),
    "HANDRAIL_TOKEN": (),
}


def given_by_user(variables: Mapping[str, str], server_password: str) -> dict[str, str]:
    """Leave out what a shell still holds from the `env` file of this stack's last run."""
    stale = {variables.get("HANDRAIL_REVIEW_URL"), str(DEMO_CONFIG)}
    if not any(server_password in value for value in variables.values()):
        return dict(variables)
    return {
        name: value
        for name, value in variables.items()
        if server_password not in value and value not in stale
    }


def service_ports(any_free: bool) -> dict[str, int]:
    ports = {name: free_port() if any_free else kind.port for name, kind in SERVICES.items()}
    for name, port in ports.items():
        if not is_free(port):
            raise HandrailError(
                f"Port {port}, for the {name} service, is in use. Stop the program that holds "
                "it, or add --free-ports."
            )
    return ports


def complete(
    given: Mapping[str, str], secrets: Mapping[str, str], ports: Mapping[str, int]
) -> dict[str, str]:
    """Everything but the addresses of PostgreSQL and RabbitMQ."""
    addresses = {kind.url_setting: kind.address(HOST, ports[n]) for n, kind in SERVICES.items()}
    inbox = addresses["HANDRAIL_REVIEW_URL"]
    defaults = {
        **secrets,
        "HANDRAIL_PUBLIC_URL": inbox,
        "HANDRAIL_USER": DEFAULT_USER,
        "HANDRAIL_PERSONAL_KEY_NODES": CODING_AGENTS_NODES,
        "HANDRAIL_AUDITOR_ROLE": "auditor",
    }
    if "HANDRAIL_JWKS_URL" in given:
        del defaults["HANDRAIL_JWT_SECRET"]
    settings = {**defaults, **given, **addresses}
    # In the `env` file, one agent's key would be used by every program in this folder.
    settings.pop("HANDRAIL_KEY", None)
    # With a list of origins, the gateway refuses every other page.
    if _ORIGINS in given:
        settings[_ORIGINS] = ",".join(dict.fromkeys([*split_list(given[_ORIGINS]), inbox]))
    for name, value in settings.items():
        if value.splitlines() != [value]:
            raise ConfigurationError(f"{name} must be on one line")
    return settings


def for_service(name: str, variables: Mapping[str, str]) -> dict[str, str]:
    """Other services' secrets are blanked: if only left out, they would be read from `env`."""
    own = {**variables} | {secret: "" for secret, users in _USERS_OF.items() if name not in users}
    if name == "review":
        own["HANDRAIL_TOOLS_INTERNAL_URL"] = variables["HANDRAIL_TOOLS_URL"]
    if name == "tools":
        own.setdefault("HANDRAIL_WATCH_TOOLS", "true")
    return own
