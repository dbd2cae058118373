"""Putting a call's arguments in their places in a request, and nowhere else."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from operator import gt
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from handrail import jsontext
from handrail.tools.arguments import InvalidArguments
from handrail_service.configuration.tables.tools import check_header
from handrail_tools.rest_services.operations import (
    BODY,
    FORM,
    VARIABLE,
    Encoding,
    Operation,
    Parameter,
    is_json,
)

MAX_URL_LENGTH = 32_000
# Some frameworks take the request's method from this name, in a query or a form.
_METHOD = "_method"
_DELIMITERS = {"spaceDelimited": "%20", "pipeDelimited": "%7C"}


@dataclass
class Request:
    url: str = ""
    headers: dict[str, str] = field(default_factory=dict)
    content: bytes | None = None


def request_for(
    operation: Operation, arguments: dict[str, Any], base: str, other_paths: Sequence[str] = ()
) -> Request:
    """`other_paths` are those of the other operations of its method. Raises `InvalidArguments`."""
    request, address = Request(), urlsplit(base)
    steps: dict[str, str] = {}
    query, cookies = [address.query] if address.query else [], []
    taken = {_METHOD, *dict(parse_qsl(address.query))}
    taken |= {each.name for each in operation.parameters if each.place == "query"}
    for parameter in operation.parameters:
        name, value = parameter.name, arguments.get(parameter.name)
        if value is None and parameter.place != "path":
            continue
        if any(map(is_json, parameter.content)):
            value = jsontext.dumps(value).decode()
        if parameter.place == "path":
            steps[name] = _step(parameter, value)
        elif parameter.place == "header":
            request.headers[name] = _header(parameter, value)
        elif parameter.place == "cookie":
            cookies.append(f"{name}={_joined(value, ',')}")
        else:
            query += _pairs(name, value, parameter, taken)
    if cookies:
        request.headers["Cookie"] = "; ".join(cookies)
    path = address.path.rstrip("/") + _path(operation.path, steps, other_paths)
    request.url = address._replace(path=path, query="&".join(query), fragment="").geturl()
    if len(request.url) > MAX_URL_LENGTH:
        raise _invalid([], f"They make an address of over {MAX_URL_LENGTH} characters")
    if operation.media_type and BODY in arguments:
        request.headers["Content-Type"] = operation.media_type
        request.content = _content(operation, arguments[BODY])
    return request


def _path(template: str, steps: dict[str, str], other_paths: Sequence[str]) -> str:
    parts = VARIABLE.split(template)
    path = "".join(
        steps[part] if n % 2 else quote(part, safe="/:@!$&'()*+,;=%")
        for n, part in enumerate(parts)
    )
    # Many servers decode a path before they route it.
    decoded = unquote(path)
    if {".", ".."} & set(re.split(r"[/\\]", decoded)):
        raise _invalid([*steps][:1], "A step of a path cannot be . or ..")
    # As `/contacts/{id}` would for the id `export`, if there is a `/contacts/export`.
    for other in other_paths:
        if _fits(other, decoded) and _fixes_more(other, template):
            raise _invalid([*steps][:1], f"It would make the path that of {other}")
    return path


def _fixes_more(other: str, template: str) -> bool:
    """At any step, since routers differ in which of two paths they prefer."""
    theirs, ours = (
        [len(VARIABLE.sub("", step)) for step in each.rstrip("/").split("/")]
        for each in (other, template)
    )
    return len(theirs) > len(ours) or any(map(gt, theirs, ours))


def _fits(template: str, path: str) -> bool:
    steps, given = template.rstrip("/").split("/"), path.rstrip("/").split("/")
    return len(steps) == len(given) and all(map(_step_fits, steps, given))


def _step_fits(step: str, given: str) -> bool:
    """Loosely, since some servers ignore letter case."""
    parts, given = VARIABLE.split(step.lower()), given.lower()
    if len(parts) == 1:
        return given == parts[0]
    has_ends = given.startswith(parts[0]) and given.endswith(parts[-1])
    return has_ends and all(part in given for part in parts[::2])


def _step(parameter: Parameter, value: Any) -> str:
    name, explode = quote(parameter.name, safe=""), bool(parameter.explode)
    separator = {"label": ".", "matrix": ";"}.get(parameter.style or "", "")
    text = _joined(value, (explode and separator) or ",", "=" if explode else ",")
    if value is None or not text:
        raise _invalid([parameter.name], "A part of a path cannot be empty")
    if re.search("%2F|%5C", text) and not parameter.may_have_slashes:
        raise _invalid([parameter.name], "A part of a path cannot hold / or \\")
    if separator == ";" and not (explode and isinstance(value, dict)):
        return f";{name}=" + text.replace(";", f";{name}=")
    return separator + text


def _header(parameter: Parameter, value: Any) -> str:
    try:
        return check_header(unquote(_joined(value, ",", "=" if parameter.explode else ",")))
    except ValueError as error:
        raise _invalid([parameter.name], f"It {error}") from None


def _pairs(name: str, value: Any, how: Encoding, taken: set[str]) -> Iterator[str]:
    """Of a query or a form. An object's keys must not pass for the names in `taken`."""
    explode = how.style in (None, "form") if how.explode is None else how.explode
    if how.style == "deepObject":
        yield from _deep_pairs(name, value)
    elif explode and isinstance(value, dict):
        if stolen := sorted(taken & value.keys() - {name}):
            raise _invalid([name, stolen[0]], "That name is another parameter's")
        for key, inner in value.items():
            yield from _repeated(key, inner)
    elif explode:
        yield from _repeated(name, value)
    elif value not in ([], {}):
        delimiter = _DELIMITERS.get(how.style or "", ",")
        yield f"{_escaped(name)}={_joined(value, delimiter, delimiter)}"


def _repeated(name: str, value: Any) -> Iterator[str]:
    for each in value if isinstance(value, list) else [value]:
        if each is not None:
            yield f"{_escaped(name)}={_escaped(each)}"


def _deep_pairs(name: str, value: Any) -> Iterator[str]:
    if not isinstance(value, dict | list):
        yield from _repeated(name, value)
        return
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        if re.search(r"[\[\]]", str(key)):
            raise _invalid([name], "Its keys cannot hold [ or ]")
        yield from _deep_pairs(f"{name}[{key}]", inner)


def _content(operation: Operation, body: Any) -> bytes:
    if is_json(operation.media_type or ""):
        return jsontext.dumps(body)
    if operation.media_type != FORM:
        return str(body).encode()
    if not isinstance(body, dict):
        raise _invalid([BODY], "A form must be an object")
    if _METHOD in body:
        raise _invalid([BODY, _METHOD], "It could change the request's method")
    pairs: list[str] = []
    for name, value in body.items():
        how = operation.encodings.get(name, Encoding())
        is_plain = how.style is None and how.explode is None
        pairs += _repeated(name, value) if is_plain else _pairs(name, value, how, {_METHOD, *body})
    return "&".join(pairs).encode()


def _joined(value: Any, between: str, after_key: str = ",") -> str:
    if isinstance(value, dict):
        return between.join(_escaped(k) + after_key + _escaped(each) for k, each in value.items())
    return between.join(map(_escaped, value if isinstance(value, list) else [value]))


def _escaped(value: Any) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return quote(value if isinstance(value, str) else jsontext.dumps(value), safe="")


def _invalid(where: list[str], why: str) -> InvalidArguments:
    return InvalidArguments([{"type": "value_error", "loc": where, "msg": why}])
