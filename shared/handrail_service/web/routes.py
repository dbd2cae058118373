"""The typed route table: one declaration checks the caller, parses input and documents it."""

import inspect
import re
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from functools import cache, partial
from types import MethodType
from typing import Any, TypeVar, get_type_hints

from pydantic import TypeAdapter, ValidationError
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route
from starlette.types import Receive, Scope, Send

from handrail import jsontext
from handrail.errors import ApiError, InvalidData, problems
from handrail.models.base import Id
from handrail_service.configuration.settings import RestServiceSettings
from handrail_service.identity.callers import (
    Authenticator,
    Caller,
    Kind,
    Refusal,
    Unauthenticated,
    check_may_decide,
)
from handrail_service.process.fairness import on_behalf_of
from handrail_service.web.bodies import read_body
from handrail_service.web.lists import send_list

Handler = TypeVar("Handler", bound=Callable[..., Awaitable[Any]])
Guard = Callable[[Request, Caller], None]
"""A service's own check of every request, which refuses by raising."""

_PATH_PARAMETER = re.compile(r"\{(\w+)\}")
_ID: TypeAdapter[str] = TypeAdapter(Id)
_KIND_NAMES = {
    Kind.MEMBER: "a signed-in user",
    Kind.ADMIN: "an admin",
    Kind.AUDITOR: "an auditor",
    Kind.SERVICE: "a service",
    Kind.AGENT: "an agent's key",
}


@dataclass(frozen=True)
class Declaration:
    method: str
    path: str
    allow: Kind
    status: int
    errors: tuple[int, ...]
    lines: Any
    lists: bool


def route(
    method: str,
    path: str,
    *,
    allow: Kind,
    status: int = 200,
    errors: tuple[int, ...] = (),
    lines: Any = None,
    lists: bool = False,
) -> Callable[[Handler], Handler]:
    """Declare a method as a route; `errors` lists the statuses that it raises itself.

    The method may take `caller`, `request`, `body` and `query` (each parsed as annotated), and
    the path's parameters, which are ids. It returns what it is annotated with, or a `Response`.
    A method that reads JSON or NDJSON from `request` itself documents each value as `lines`.
    One that `lists` counts against its caller's share, and is given up if the caller leaves.
    """

    def declare(handler: Handler) -> Handler:
        declaration = Declaration(method, path, allow, status, errors, lines, lists)
        handler.declaration = declaration  # type: ignore[attr-defined]
        return handler

    return declare


_Shape = TypeAdapter[Any]


@cache
def _shapes_of(
    method: Callable[..., Any],
) -> tuple[dict[str, Any], _Shape | None, _Shape | None, _Shape]:
    """Its hints, and the shapes of its body, query and answer. These are slow to build."""
    hints = get_type_hints(method, include_extras=True)
    body, query = (TypeAdapter(hints[n]) if n in hints else None for n in ("body", "query"))
    return hints, body, query, TypeAdapter(_without_response(hints["return"]))


class Endpoint:
    """A declared method, bound to its object."""

    def __init__(self, handler: MethodType) -> None:
        self.handler = handler
        self.declaration: Declaration = handler.declaration  # type: ignore[attr-defined]
        self.path_parameters = _PATH_PARAMETER.findall(self.declaration.path)
        self.hints, self.body, self.query, self.answer = _shapes_of(handler.__func__)


class Responder:
    """A bare ASGI application. Starlette would wrap a function in handlers that we do not use."""

    def __init__(
        self,
        endpoint: Endpoint,
        authenticator: Authenticator,
        settings: RestServiceSettings,
        guard: Guard | None,
    ) -> None:
        self._endpoint = endpoint
        self._authenticator = authenticator
        self._settings = settings
        self._guard = guard

    def as_route(self) -> Route:
        declared, name = self._endpoint.declaration, self._endpoint.handler.__name__
        # An id may hold a slash, which arrives decoded.
        path = _PATH_PARAMETER.sub(r"{\1:path}", declared.path)
        return Route(path, self, methods=[declared.method], name=name)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        endpoint, request = self._endpoint, Request(scope, receive, send)
        caller = await self._authenticator.from_header(request.headers.get("authorization"))
        if self._guard:
            self._guard(request, caller)
        admit(caller, endpoint.declaration.allow)
        if endpoint.declaration.lists:
            with on_behalf_of(caller.party_for(request.query_params.get("user_id"))):
                await send_list(request, partial(self._answer, caller, request), send)
        else:
            with on_behalf_of(caller.party):
                await (await self._answer(caller, request))(scope, receive, send)

    async def _answer(self, caller: Caller, request: Request) -> Response:
        endpoint, arguments = self._endpoint, await self._parse(request)
        for name, value in (("caller", caller), ("request", request)):
            if name in endpoint.hints:
                arguments[name] = value
        async with caller.while_valid():
            answer = await endpoint.handler(**arguments)
        if isinstance(answer, Response):
            return answer
        body = endpoint.answer.dump_json(answer)
        return Response(body, endpoint.declaration.status, media_type="application/json")

    async def _parse(self, request: Request) -> dict[str, Any]:
        endpoint, settings = self._endpoint, self._settings
        arguments = {
            name: _validate(_ID, request.path_params[name], "path", name)
            for name in endpoint.path_parameters
        }
        if endpoint.query:
            given = dict(request.query_params) if request.scope["query_string"] else {}
            arguments["query"] = _validate(endpoint.query, given, "query")
        if endpoint.body:
            arguments["body"] = await read_body(request, settings.max_body_bytes, self._parse_body)
        return arguments

    def _parse_body(self, text: bytes) -> Any:
        assert self._endpoint.body
        try:
            data = jsontext.loads(text, self._settings.max_json_depth) if text else None
        except InvalidData as error:
            raise invalid(["body"], str(error), "json_invalid") from None
        return _validate(self._endpoint.body, data, "body")


def endpoints_of(owners: Iterable[object]) -> list[Endpoint]:
    """The declared methods of `owners`, in the order written."""
    return [
        Endpoint(getattr(owner, name))
        for owner in owners
        for name, member in vars(type(owner)).items()
        if inspect.isfunction(member) and hasattr(member, "declaration")
    ]


def admit(caller: Caller, allow: Kind) -> None:
    if caller.kind in allow:
        if allow is Kind.ADMIN:
            # An admin's agent has the role too, in the token that it calls tools with.
            check_may_decide(caller, "Acting as an admin")
        return
    if caller.kind is Kind.ANONYMOUS and caller.user_id is None:
        raise Unauthenticated(
            Refusal.MISSING_TOKEN, "Sign in: send `Authorization: Bearer <token>`"
        )
    raise ApiError(403, "forbidden", f"This route is for {describe_callers(allow)}")


def describe_callers(allow: Kind) -> str:
    if Kind.ANONYMOUS in allow:
        return "anyone"
    named = allow & ~Kind.OVERSEER if Kind.MEMBER in allow else allow
    return " or ".join(_KIND_NAMES[kind] for kind in named)


def as_json(data: Any) -> Response:
    """An answer that has its model's form already."""
    return Response(jsontext.dumps(data), media_type="application/json")


def address_of(request: Request) -> str:
    return request.client.host if request.client else ""


def invalid(location: list[str | int], message: str, kind: str = "value_error") -> ApiError:
    """A 422 for a check that a model cannot make, such as a limit from the settings."""
    return ApiError(422, "invalid_request", [{"type": kind, "loc": location, "msg": message}])


def _validate(shape: TypeAdapter[Any], data: Any, *location: str) -> Any:
    try:
        return shape.validate_python(data)
    except ValidationError as error:
        raise ApiError(422, "invalid_request", problems(error, *location)) from None


def _without_response(annotation: Any) -> Any:
    """`Model | Response` is documented and serialised as `Model`."""
    if annotation is Response:
        return Any
    options = getattr(annotation, "__args__", ())
    return next(o for o in options if o is not Response) if Response in options else annotation
