"""OpenAPI documents, and the requests that are made of them."""

import json
from contextlib import suppress
from urllib.parse import parse_qsl, unquote, urlsplit

import httpx2

from handrail import jsontext
from handrail.errors import InvalidData
from handrail.tools.arguments import InvalidArguments
from handrail_service.configuration.tables.tools import OpenApiTable
from handrail_tools.rest_services.document import parse
from handrail_tools.rest_services.requests import request_for
from handrail_tools.rest_services.services import _load
from handrail_tools.rest_services.tool import Service

_BASE = "https://crm.example/v1?key=ours"
_SERVICE = Service("crm", OpenApiTable(spec="crm.yaml", url=_BASE), 1)
_DOCUMENT = """
openapi: 3.0.3
paths:
  /contacts/{id}/notes/{note}:
    parameters:
    - {name: id, in: path, schema: {type: string, nullable: true, pattern: "^."}}
    - {name: note, in: path, style: label, explode: true}
    post:
      operationId: addNote
      parameters:
      - {$ref: "#/components/parameters/q"}
      - {name: deep, in: query, style: deepObject}
      - {name: X-Tag, in: header, content: {application/json: {schema: {}}}}
      - {name: X-Plain, in: header}
      - {name: seen, in: cookie}
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {$ref: "#/components/schemas/Note"}
            encoding: {tags: {style: pipeDelimited}}
components:
  parameters:
    q: &q {name: q, in: query, schema: {minimum: 1, exclusiveMinimum: true, default: 2}}
  schemas:
    Note:
      required: [id, text]
      properties:
        id: {readOnly: true}
        text: {allOf: [{enum: [a, 1]}], x-like: *q}
        replies: {type: array, items: {$ref: "#/components/schemas/Note"}}
"""
_OPERATION = _load(_SERVICE, parse(_DOCUMENT), "the table").tools[0]._operation
_ODD = [None, True, -1, 1.5, "", "#", "#/paths", [], [[]], [None], {}, {"$ref": "#"}, {"a": []}]


def openapi_documents(data):
    """One that is read loads. An operation that cannot be offered is only left out."""
    try:
        document = parse(data.decode(errors="replace"))
    except InvalidData:
        return
    for tool in _load(_SERVICE, document, "the table").tools:
        jsontext.dumps(tool.as_openai_tool())


def openapi_parts(data):
    """Each two bytes put an odd value somewhere, which changing a text would seldom do."""
    document = parse(json.dumps(parse(_DOCUMENT)))
    for where, what in zip(data[:16:2], data[1:16:2], strict=False):
        places = list(_places_in(document))
        holder, key = places[where % len(places)]
        holder[key] = json.loads(json.dumps(_ODD[what % len(_ODD)]))
    openapi_documents(json.dumps(document).encode())


def _places_in(part):
    if isinstance(part, dict | list):
        for key in part if isinstance(part, dict) else range(len(part)):
            yield part, key
            yield from _places_in(part[key])


def openapi_requests(data):
    """No argument changes the host, leaves its step of the path, or sets what is not its own."""
    with suppress(InvalidData, InvalidArguments):
        if isinstance(arguments := jsontext.loads(data), dict):
            made = request_for(_OPERATION, arguments, _BASE)
            address = urlsplit(str(httpx2.Request("POST", made.url, headers=made.headers).url))
            steps = unquote(address.path).split("/")
            assert (address.netloc, address.fragment) == ("crm.example", "")
            assert [*steps[:3], *steps[4:-1]] == ["", "v1", "contacts", "notes"]
            assert [v for name, v in parse_qsl(address.query) if name == "key"] == ["ours"]
            assert set(made.headers) <= {"X-Tag", "X-Plain", "Cookie", "Content-Type"}
            assert not set("\r\n\0") & set("".join(made.headers.values()))
            assert ";" not in made.headers.get("Cookie", "")


SEEDS = {
    openapi_documents: [_DOCUMENT.encode(), b"openapi: !!bool x"],
    openapi_parts: [b"", b"\x20\x07\x38\x0b"],
    openapi_requests: [
        rb'{"id": "a.b%2f", "note": ["1", 2.0], "q": {"k": "&key=x"}, "deep": {"a": [{"b": null}]},'
        rb'"X-Tag": {"a": "\n"}, "X-Plain": "a b", "seen": ["a;"], "body": {"tags": [1, "|"]}}'
    ],
}
