"""Whom a command acts as."""

import asyncio
import functools
from collections.abc import Callable, Coroutine, Sequence
from typing import Any, Literal, TypeVar

import click

from handrail import environment
from handrail.errors import ConfigurationError
from handrail_cli.terminal import options

T = TypeVar("T")


def acting_as(
    role: Literal["user", "reviewer", "admin by default", "admin"],
    *,
    key: Literal["first", "last"] | None = None,
) -> Callable[[Callable[..., Coroutine[Any, Any, T]]], Callable[..., T]]:
    """Add --token, --user, --group and --admin, and run the async command with one `token`.

    `role` is the kind of token that we sign: a user's calls tools, and the others decide.
    "admin by default" is an admin's only where no option says who is calling.
    `key` lets HANDRAIL_KEY stand in, before HANDRAIL_USER or for want of it.
    """

    def decorate(function: Callable[..., Coroutine[Any, Any, T]]) -> Callable[..., T]:
        @functools.wraps(function)
        def call(
            token: str | None, user: str | None, groups: Sequence[str], admin: bool, **others: Any
        ) -> T:
            is_named = user is not None or bool(groups) or admin
            if is_named and token:
                raise click.UsageError("--token already says who you are: drop it, or the others")
            if not is_named:
                token = token or _token_in_environment(key)
            admin = admin or role == "admin" or (role == "admin by default" and not is_named)
            token = token.strip() if token else _sign(user, groups, admin, role != "user")
            if not (token.isascii() and token.isprintable()):
                raise click.UsageError("The token holds characters that no token has")
            return asyncio.run(function(token=token, **others))

        user_help = "Sign a token for this user, with HANDRAIL_JWT_SECRET; or set HANDRAIL_USER."
        command = options.group(options.admin(call))
        command = click.option("--user", help=user_help)(command)
        others = "HANDRAIL_TOKEN or HANDRAIL_KEY" if key else "HANDRAIL_TOKEN"
        return click.option("--token", help=f"Act with this token; or set {others}.")(command)

    return decorate


def _token_in_environment(key: str | None) -> str | None:
    settings = environment.read()
    takes_key = key == "first" or (key == "last" and "HANDRAIL_USER" not in settings)
    return settings.get("HANDRAIL_TOKEN") or (settings.get("HANDRAIL_KEY") if takes_key else None)


def _sign(user: str | None, groups: Sequence[str], admin: bool, for_reviews: bool) -> str:
    from handrail_cli.tokens import mint_token
    from handrail_service.configuration.settings import IdentitySettings

    variables = environment.read()
    if "HANDRAIL_JWT_SECRET" not in variables:
        raise ConfigurationError(
            "Run `handrail dev` in this folder first. For another deployment, give --token or "
            "HANDRAIL_TOKEN, or set HANDRAIL_JWT_SECRET so that --user can sign one."
        )
    user = variables.get("HANDRAIL_USER") if user is None else user
    if user is None:
        raise ConfigurationError("Say who you are: give --user, --token or HANDRAIL_TOKEN")
    settings = IdentitySettings.from_environment()
    # It never leaves this process, and must outlast a long `handrail watch`.
    return mint_token(
        settings, user, groups=groups, admin=admin, ttl=86400, for_reviews=for_reviews
    )
