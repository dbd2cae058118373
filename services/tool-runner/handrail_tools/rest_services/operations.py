"""The operations of a document: what each is called, what it takes, and where that goes."""

import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from handrail.errors import explain
from handrail.schemas.references import Schema
from handrail_service.configuration.tables.tools import is_header_name
from handrail_tools.rest_services.document import Json, Unusable, followed
from handrail_tools.rest_services.schemas import Schemas

BODY = "body"
FORM = "application/x-www-form-urlencoded"
VARIABLE = re.compile(r"\{([^{}]*)\}")
_METHODS = ("get", "put", "post", "delete", "patch", "head", "options", "trace")
# These are ours to set, or could send the request elsewhere, or as another's or another kind.
_NOT_FOR_ARGUMENTS = re.compile(
    r"accept|accept-encoding|authorization|connection|content-(encoding|length|type)|cookie|expect"
    r"|forwarded|host|idempotency-key|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade"
    r"|x-(forwarded-.*|host|http-method.*|method-override|original-ur[il]|real-ip|rewrite-url)"
)
_STYLES = {
    "path": ("simple", "label", "matrix"),
    "query": ("form", "spaceDelimited", "pipeDelimited", "deepObject"),
    "header": ("simple",),
    "cookie": ("form",),
}


class Encoding(BaseModel):
    style: str | None = None
    explode: bool | None = None


class _Media(BaseModel):
    shape: Json | bool | None = Field(None, alias="schema")
    encoding: dict[str, Encoding] = {}


class Parameter(Encoding):
    name: str
    place: Literal["path", "query", "header", "cookie"] = Field(alias="in")
    description: str | None = None
    required: bool = False
    shape: Json | bool | None = Field(None, alias="schema")
    content: dict[str, _Media] = {}
    """In place of a schema and a style, for a value that is sent as JSON."""
    may_have_slashes: bool = Field(False, alias="x-multi-segment")


class _Body(BaseModel):
    description: str | None = None
    required: bool = False
    content: dict[str, _Media | None]


@dataclass(frozen=True)
class Listed:
    """An operation as the document has it, not yet checked."""

    name: str
    method: str
    path: str
    item: Json
    fault: str | None = None


@dataclass(frozen=True)
class Operation:
    method: str
    path: str
    description: str
    schema: Schema
    parameters: list[Parameter]
    media_type: str | None
    encodings: dict[str, Encoding]
    """Of the fields of a form."""


def listed_in(document: Json) -> list[Listed]:
    listed = list(_listed(document))
    counts = Counter(each.name for each in listed)
    fault = "another operation has the same operationId"
    return [
        each if counts[each.name] == 1 else Listed(each.name, each.method, each.path, {}, fault)
        for each in listed
    ]


def _listed(document: Json) -> Iterator[Listed]:
    for path, written in document["paths"].items():
        try:
            item = followed(written, document)
        except Unusable as fault:
            yield Listed(path, "", path, {}, str(fault))
            continue
        for method in item if isinstance(item, dict) and not path.startswith("x-") else ():
            if method.lower() in _METHODS:
                given = item[method].get("operationId") if isinstance(item[method], dict) else None
                name = given or "_".join([method, *re.findall(r"[^\W_]+", path)])
                yield Listed(str(name), method, path, item, _fault_in(method, item[method]))


def _fault_in(method: str, written: Any) -> str | None:
    if not method.islower():
        return f"the document must write its method as {method.lower()}"
    if method == "trace":
        return "Handrail sends no TRACE, whose answer repeats the credentials"
    return None if isinstance(written, dict) else "it is not an object"


def operation_of(
    listed: Listed, document: Json, schemas: Schemas, fixed: Collection[tuple[str, str]]
) -> Operation:
    """`fixed` has the place and name of what the table sets. Raises `Unusable`."""
    if listed.fault:
        raise Unusable(listed.fault)
    written = listed.item[listed.method]
    try:
        parameters = [each for each in _parameters(listed, document) if _is_free(each, fixed)]
        request = followed(written.get("requestBody"), document)
        body = _Body.model_validate(request) if request else None
    except ValidationError as error:
        raise Unusable(explain(error, error.title.strip("_").lower())) from None
    _check(listed.path, parameters, has_body=bool(body))
    properties = {each.name: _described(_shape_of(each), each.description) for each in parameters}
    required = [each.name for each in parameters if each.required or each.place == "path"]
    media_type, media = _chosen(body) if body and body.content else (None, _Media(schema=None))
    if body and media_type:
        shape = media.shape if is_json(media_type) or media_type == FORM else {"type": "string"}
        properties[BODY] = _described(shape, body.description)
        required += [BODY] if body.required else []
    schema = {"type": "object", "properties": properties, "additionalProperties": False}
    # With the route in it, an approval does not outlive a change of where the call would go.
    route = f"{listed.method.upper()} {listed.path}"
    texts = [str(written.get(key) or "").strip() for key in ("summary", "description")]
    return Operation(
        listed.method.upper(),
        listed.path,
        "\n\n".join(filter(None, dict.fromkeys([*texts, route]))),
        schemas.standing_alone(schema | {"required": required}),
        parameters,
        media_type,
        media.encoding,
    )


def is_json(media_type: str) -> bool:
    return bool(re.fullmatch(r"\w+/([^;]*\+)?json\s*(;.*)?", media_type.lower()))


def header_key(name: str) -> str:
    """Many servers read `_` in a header's name as `-`."""
    return name.lower().replace("_", "-")


def _parameters(listed: Listed, document: Json) -> list[Parameter]:
    """An operation's own replace those of its path."""
    found = {}
    for holder in (listed.item, listed.item[listed.method]):
        if not isinstance(written := holder.get("parameters") or [], list):
            raise Unusable("its parameters are not a list")
        for each in written:
            parameter = Parameter.model_validate(followed(each, document))
            found[parameter.place, parameter.name] = parameter
    return list(found.values())


def _is_free(parameter: Parameter, fixed: Collection[tuple[str, str]]) -> bool:
    if parameter.place == "header":
        key = header_key(parameter.name)
        return ("header", key) not in fixed and not _NOT_FOR_ARGUMENTS.fullmatch(key)
    if parameter.place == "cookie":
        return ("header", "cookie") not in fixed
    return (parameter.place, parameter.name) not in fixed


def _check(path: str, parameters: list[Parameter], has_body: bool) -> None:
    if not re.fullmatch(r"/[^?#\\]*", path) or {".", ".."} & set(path.split("/")):
        raise Unusable("its path must start with /, and have no ?, #, \\ or step of dots")
    declared = {each.name for each in parameters if each.place == "path"}
    if odd := declared ^ set(VARIABLE.findall(path)):
        raise Unusable(f"{min(odd)} must be both in its path and among its path parameters")
    names = Counter([each.name for each in parameters] + [BODY] * has_body)
    if repeated := [name for name, count in names.items() if count > 1]:
        raise Unusable(f"two of its arguments would be named {repeated[0]}")
    for each in parameters:
        if each.style not in (None, *_STYLES[each.place]):
            raise Unusable(f"its {each.place} parameter {each.name} has the style {each.style}")
        if each.place in ("header", "cookie") and not is_header_name(each.name):
            raise Unusable(f"no {each.place} can be named {each.name}")


def _chosen(body: _Body) -> tuple[str, _Media]:
    kinds = {
        "application/json"
        if kind in ("*/*", "application/*", "application/*+json")
        else kind: media
        for kind, media in body.content.items()
        if kind.isascii() and kind.isprintable()
    }
    for fits in (
        "application/json".__eq__,
        is_json,
        re.compile(f"{FORM}|text/\\w|.*[/+]xml").match,
    ):
        if kind := next(filter(fits, kinds), None):
            return FORM if kind.startswith(FORM) else kind, kinds[kind] or _Media(schema=None)
    raise Unusable(f"its body is {', '.join(body.content)}, and not JSON, a form or text")


def _shape_of(parameter: Parameter) -> Any:
    return next((each.shape for each in parameter.content.values()), parameter.shape)


def _described(shape: Any, description: str | None) -> Any:
    schema = shape if isinstance(shape, dict) else {"not": {}} if shape is False else {}
    return schema | ({"description": description} if description else {})
