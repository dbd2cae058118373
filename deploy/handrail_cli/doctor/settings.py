"""Checks of settings, `handrail.toml` and keys."""

import contextlib
import difflib
import importlib
import sys
from collections.abc import Iterator, Mapping

from pydantic import BaseModel

from handrail import environment
from handrail.errors import HandrailError, Unavailable
from handrail.runs.limits import Limits
from handrail_cli.doctor.finding import Finding
from handrail_cli.services import SERVICES
from handrail_cli.variables import (
    AgentVariables,
    CommandVariables,
    ComposeVariables,
    MigrationVariables,
)
from handrail_gateway.settings import GatewaySettings
from handrail_review.settings import ReviewSettings
from handrail_service.configuration.settings import ServiceSettings
from handrail_service.identity.jwks import KeySet
from handrail_tools.settings import ToolsSettings

_SHAPES: dict[str, type[ServiceSettings]] = {
    "gateway": GatewaySettings,
    "review": ReviewSettings,
    "tools": ToolsSettings,
}
_OF_OTHERS: tuple[type[BaseModel], ...] = (
    Limits,
    AgentVariables,
    CommandVariables,
    ComposeVariables,
    MigrationVariables,
)


def check_start_up(name: str) -> Finding:
    """Build the service as `handrail serve` does, without running it."""
    check = f"{name} settings"
    try:
        settings = _SHAPES[name].from_environment()
        # A file of tools may print as it loads, and --json owns standard output.
        with contextlib.redirect_stdout(sys.stderr):
            importlib.import_module(f"{SERVICES[name].package}.app").create_app(settings)
    except HandrailError as error:
        advice = f"`handrail serve {name}` will not start until this is mended."
        return Finding(check, "problem", "; ".join(str(error).splitlines()), advice)
    return Finding(check, "ok", "valid")


def check_names(values: Mapping[str, str]) -> Iterator[Finding]:
    """Services ignore a variable that they do not know, so a misspelt one is silent."""
    shapes = (*_SHAPES.values(), *_OF_OTHERS)
    known = {environment.PREFIX + field.upper() for each in shapes for field in each.model_fields}
    for name in sorted(values.keys() - known):
        if not name.startswith("HANDRAIL_TEST_"):
            near = difflib.get_close_matches(name, known, n=1, cutoff=0.8)
            advice = f"Did you mean {near[0]}?" if near else "Remove it, unless it is your own."
            yield Finding("settings", "warning", f"no service reads {name}", advice)


def check_audit_key(values: Mapping[str, str]) -> Iterator[Finding]:
    if "HANDRAIL_AUDIT_KEY" not in values:
        advice = "Set HANDRAIL_AUDIT_KEY to what `handrail audit new-key` prints."
        yield Finding("keys", "warning", "the audit log is not signed", advice)


async def check_jwks(url: str) -> list[Finding]:
    try:
        await KeySet(url, max_age=60).check()
    except Unavailable as error:
        return [Finding("keys", "problem", str(error), "Correct HANDRAIL_JWKS_URL.")]
    return [Finding("keys", "ok", "the identity provider's keys can be read")]
