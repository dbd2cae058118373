"""The errors whose text is written for the person who meets them."""

from typing import Any

from pydantic import ValidationError

__all__ = ["ApiError", "ConfigurationError", "HandrailError", "InvalidData", "Unavailable"]

MAX_QUOTING_LENGTH = 300
MAX_PROBLEMS_READ = 20_000
# Clients read these in a refusal's detail, so their wording is part of the protocol.
_STOPPED = "Stopped: "
_OUTSIDE_SCOPE = "This key's `{}` do not include "


class HandrailError(Exception):
    """The base of every error that Handrail raises on purpose."""

    def __reduce__(self) -> tuple[Any, ...]:
        # Task queues and process pools pickle exceptions. The default would call `__init__` with
        # `args`, which few subclasses take.
        return type(self).__new__, (type(self),), {**vars(self), "args": self.args}


class ConfigurationError(HandrailError):
    """A setting or `handrail.toml` is missing or wrong."""


class InvalidData(HandrailError, ValueError):
    """A value cannot be stored or sent without changing it."""


class Unavailable(HandrailError):
    """A server cannot be reached. The work may or may not have happened; repeating it is safe."""

    def __init__(self, dependency: str, cause: str) -> None:
        super().__init__(f"{dependency} is unavailable: {cause}")
        self.dependency = dependency


class ApiError(HandrailError):
    """A refused request: raised by a service, and again by the client that receives it."""

    def __init__(
        self,
        status: int,
        code: str,
        detail: str | list[dict[str, Any]],
        headers: dict[str, str] | None = None,
    ) -> None:
        super().__init__(detail if isinstance(detail, str) else summarise(detail))
        self.status = status
        self.code = code
        self.detail = detail
        self.headers = headers or {}


class Stopped(ApiError):
    """A stop covers the request. Nothing was stored or used, so repeat it once that is lifted."""

    @property
    def reason(self) -> str:
        """In the words of whoever made the stop."""
        return str(self).removeprefix(_STOPPED)


class Erased(ApiError):
    """The review or call has been erased. Whether or not it ran, it never runs again."""


def stopped(reason: str) -> Stopped:
    return Stopped(409, "stopped", _STOPPED + reason)


def outside_scope(scope: str, name: str) -> ApiError:
    return ApiError(403, "forbidden", _OUTSIDE_SCOPE.format(scope) + name[:200])


def is_outside_nodes(refusal: ApiError) -> bool:
    """Whether a key was refused for the name of a step or tool alone."""
    return refusal.status == 403 and _OUTSIDE_SCOPE.format("nodes") in str(refusal)


def problems(error: ValidationError, *within: str | int) -> list[dict[str, Any]]:
    """List what is wrong as `{type, loc, msg}`, without the input, which may be a secret."""
    if (count := error.error_count()) > MAX_PROBLEMS_READ:
        # Reading even the first would build them all, at a kilobyte and microseconds each.
        return [{"type": "too_many_errors", "loc": [*within], "msg": f"{count:,} values are wrong"}]
    return [
        {
            "type": problem["type"],
            "loc": [*within, *problem["loc"]],
            "msg": problem["msg"].removeprefix("Value error, "),
        }
        for problem in error.errors(include_input=False, include_url=False)[:100]
    ]


def summarise(found: list[dict[str, Any]]) -> str:
    """Put `problems` on one line."""
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
        for problem in found
    )


def explain(error: ValidationError, *within: str | int) -> str:
    return summarise(problems(error, *within))


def shortened(message: str) -> str:
    """Cut the middle of a schema's complaint, which quotes the value first and the rule last."""
    half = MAX_QUOTING_LENGTH // 2
    return message if len(message) <= 2 * half else f"{message[:half]} … {message[-half:]}"


def describe(error: BaseException) -> str:
    """Name an exception, including those such as time-outs that have no text."""
    return str(error) or type(error).__name__


def encodable(text: str) -> str:
    """With each lone surrogate escaped, since JSON and UTF-8 cannot carry one."""
    return text.encode(errors="backslashreplace").decode()
