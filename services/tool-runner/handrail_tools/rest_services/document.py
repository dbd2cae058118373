"""An OpenAPI document as JSON data, and what its `$ref`s name. Nothing is ever fetched."""

import math
import re
from typing import Any

import yaml

from handrail import jsontext
from handrail.errors import InvalidData
from handrail.schemas.references import resolve

Json = dict[str, Any]

MAX_DEPTH = 200
MAX_VALUES = 10_000_000
MAX_REFERENCES_IN_A_ROW = 20


class Unusable(ValueError):
    """Why one operation cannot be offered."""


class _Yaml(yaml.CSafeLoader):
    """Only JSON's types, as OpenAPI asks. YAML 1.1 reads `NO` as false, and `1:30` as 90."""

    yaml_implicit_resolvers: dict[Any, Any] = {}

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        self.flatten_mapping(node)
        return {str(key.value): self.construct_object(value, deep) for key, value in node.value}


for _type, _pattern in {
    "null": "~|null|Null|NULL|",
    "bool": "true|True|TRUE|false|False|FALSE",
    "int": "[-+]?(0|[1-9][0-9]*)",
    "float": r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)([eE][-+]?[0-9]{1,2})?",
    "merge": "<<",
}.items():
    _Yaml.add_implicit_resolver(f"tag:yaml.org,2002:{_type}", re.compile(f"({_pattern})$"), None)


def parse(text: str) -> Json:
    """Raises `InvalidData`."""
    try:
        if text.lstrip().startswith(("{", "//", "/*")):
            document = jsontext.loads(text, MAX_DEPTH)
        else:
            document = yaml.load(text, _Yaml)
            if _size(document, {}) > MAX_VALUES:
                raise InvalidData("its aliases repeat too much, or contain themselves")
    except (LookupError, AttributeError):
        raise InvalidData("a value does not fit its YAML tag") from None
    except (yaml.YAMLError, RecursionError, ValueError) as error:
        raise InvalidData(
            " ".join(str(error).replace('in "<unicode string>",', "at").split())
        ) from None
    if not isinstance(document, dict) or not str(document.get("openapi")).startswith("3."):
        is_old = isinstance(document, dict) and "swagger" in document
        advice = "convert this Swagger 2.0 document" if is_old else "it has no such `openapi` key"
        raise InvalidData(f"Handrail reads OpenAPI 3.0 and 3.1; {advice}")
    if not isinstance(document.get("paths"), dict):
        raise InvalidData("it has no `paths`")
    return document


def target_of(reference: object, document: Json) -> Any:
    target = resolve(reference, document)
    if target is None:
        is_local = str(reference).startswith("#")
        why = "names nothing" if is_local else "is outside the document, and is never fetched"
        raise Unusable(f"its $ref {reference} {why}")
    return target


def followed(part: Any, document: Json) -> Any:
    """`part`, or what its `$ref` names, with any keys that stand beside the `$ref`."""
    for _ in range(MAX_REFERENCES_IN_A_ROW):
        if not (isinstance(part, dict) and "$ref" in part):
            return part
        target = target_of(part["$ref"], document)
        beside = {key: value for key, value in part.items() if key != "$ref"}
        part = target | beside if isinstance(target, dict) else target
    raise Unusable("its $refs go round in a circle")


def _size(part: Any, known: dict[int, float]) -> float:
    """How many values it has with each alias written out."""
    if not isinstance(part, dict | list):
        return 1
    if id(part) not in known:
        known[id(part)] = math.inf
        inner = part.values() if isinstance(part, dict) else part
        known[id(part)] = 1 + sum(_size(each, known) for each in inner)
    return known[id(part)]
