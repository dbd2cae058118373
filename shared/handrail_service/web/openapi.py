"""The OpenAPI document, built from the route table."""

import inspect
from collections.abc import Sequence
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import JsonSchemaMode

from handrail.broker import NDJSON
from handrail.models.base import ErrorBody, Id
from handrail_service.identity.callers import Kind
from handrail_service.web.routes import Endpoint, describe_callers

_REFERENCE = "#/components/schemas/{model}"


def build_openapi(title: str, endpoints: Sequence[Endpoint], root_path: str) -> dict[str, Any]:
    shapes: list[tuple[Any, JsonSchemaMode, TypeAdapter[Any]]] = [
        ("error", "validation", TypeAdapter(ErrorBody))
    ]
    for endpoint in endpoints:
        parts = {"body": endpoint.body, "query": endpoint.query, "answer": endpoint.answer}
        if lines := endpoint.declaration.lines:
            parts["lines"] = TypeAdapter(lines)
        shapes += [
            ((endpoint, part), "validation", shape) for part, shape in parts.items() if shape
        ]
    found, definitions = TypeAdapter.json_schemas(shapes, ref_template=_REFERENCE)
    schemas = {key: schema for (key, _), schema in found.items()}

    paths: dict[str, dict[str, Any]] = {}
    for endpoint in endpoints:
        declared = endpoint.declaration
        operation = _operation(endpoint, schemas, definitions["$defs"])
        paths.setdefault(declared.path, {})[declared.method.lower()] = operation
    return {
        "openapi": "3.1.0",
        "info": {"title": title, "version": version("handrail")},
        "servers": [{"url": root_path or "/"}],
        "paths": paths,
        "components": {
            "schemas": definitions["$defs"],
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
        },
    }


def _operation(
    endpoint: Endpoint, schemas: dict[Any, Any], definitions: dict[str, Any]
) -> dict[str, Any]:
    declared = endpoint.declaration
    summary, _, details = (inspect.getdoc(endpoint.handler) or "").partition("\n\n")
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": TypeAdapter(Id).json_schema()}
        for name in endpoint.path_parameters
    ]
    if endpoint.query:
        query = definitions[schemas[endpoint, "query"]["$ref"].rpartition("/")[2]]
        required = query.get("required", ())
        parameters += [
            {"name": name, "in": "query", "required": name in required, "schema": _not_null(schema)}
            for name, schema in query["properties"].items()
        ]
    errors = {401, 403, 503, *declared.errors}
    errors |= {422} if parameters or endpoint.body else set()
    errors |= {404} if endpoint.path_parameters else set()
    errors |= {413} if endpoint.body else set()
    is_empty = declared.status == HTTPStatus.NO_CONTENT
    answers = {declared.status: {} if is_empty else _content(schemas[endpoint, "answer"])}
    answers |= dict.fromkeys(sorted(errors), _content(schemas["error"]))
    operation = {
        "operationId": endpoint.handler.__name__,
        "summary": summary,
        "description": f"{details}\n\nFor {describe_callers(declared.allow)}.".strip(),
        "security": [{"bearer": []}, *([{}] if Kind.ANONYMOUS in declared.allow else [])],
        "parameters": parameters,
        "responses": {
            str(status): {"description": HTTPStatus(status).phrase, **content}
            for status, content in answers.items()
        },
    }
    if endpoint.body:
        body = schemas[endpoint, "body"]
        operation["requestBody"] = {"required": _not_null(body) == body, **_content(body)}
    if declared.lines:
        each = {"schema": schemas[endpoint, "lines"]}
        content = {"application/json": each, NDJSON: each}
        operation["requestBody"] = {"required": True, "content": content}
    return operation


def _content(schema: dict[str, Any]) -> dict[str, Any]:
    return {"content": {"application/json": {"schema": schema}}}


def _not_null(schema: dict[str, Any]) -> dict[str, Any]:
    """A query string says "none" by leaving the parameter out."""
    options = [option for option in schema.get("anyOf", ()) if option != {"type": "null"}]
    if len(options) != 1:
        return schema
    return {key: schema[key] for key in schema.keys() & {"description"}} | dict(options[0])
