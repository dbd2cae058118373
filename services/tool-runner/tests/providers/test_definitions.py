import enum
import json
import re
from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import Draft202012Validator
from pydantic import BaseModel, Field

from handrail.errors import ApiError
from handrail.tools import BaseTool, tool
from handrail_tools.providers.definitions import chosen, definitions
from handrail_tools.providers.names import with_own_names
from handrail_tools.providers.nulls import without_placeholder_nulls


class Speed(enum.Enum):
    SLOW = "slow"
    FAST = "fast"


class Address(BaseModel):
    street: str = Field(min_length=2, description="With its number")
    floor: int = 0
    note: str | None = "none"


class Card(BaseModel):
    kind: Literal["card"]
    fee: int = 3


class Cash(BaseModel):
    kind: Literal["cash"]
    fee: int | None = 1


class Folder(BaseModel):
    name: str
    size: int = 1
    children: list["Folder"] = []


@tool
def ship(
    to: list[Address],
    price: Decimal,
    paid: Annotated[Card | Cash, Field(discriminator="kind")],
    speed: Speed = Speed.SLOW,
    count: Annotated[int, Field(ge=1, le=9)] = 1,
    day: date | None = None,
):
    """Ship a parcel."""


@tool
def plant(tree: Folder):
    """Make folders."""


def described_by(schema, name="custom"):
    custom = BaseTool()
    custom.name, custom.description, custom.parameters = name, "A tool.", schema
    return custom


def taking(argument, **beside):
    return described_by({"type": "object", "properties": {"it": argument}, **beside})


def strict_schema(subject, provider):
    [definition] = definitions([subject], provider, strict=True)
    definition = definition.get("function", definition)
    assert definition["strict"] is True
    schema = definition.get("parameters") or definition["input_schema"]
    Draft202012Validator.check_schema(schema)
    return schema


@pytest.mark.slow
def test_each_provider_gets_its_own_shape():
    # The providers' packages take seconds to import, which each worker would pay at collection.
    from anthropic.types import ToolParam
    from openai.types.chat import ChatCompletionFunctionTool
    from openai.types.responses import FunctionTool

    [chat], [responses], [claude] = (
        definitions([ship], name) for name in ("openai", "openai-responses", "anthropic")
    )
    assert chat == ship.as_openai_tool()
    assert ChatCompletionFunctionTool.model_validate(chat).function.name == "ship"
    assert FunctionTool.model_validate(responses).strict is False
    assert responses["parameters"] == claude["input_schema"] == ship.parameters
    assert ToolParam.__required_keys__ <= claude.keys() <= ToolParam.__annotations__.keys()


@pytest.mark.parametrize("subject", [ship, plant, described_by(Folder.model_json_schema())])
@pytest.mark.slow
def test_openais_own_conversion_finds_nothing_to_change(subject):
    from openai.lib._pydantic import _ensure_strict_json_schema

    schema = strict_schema(subject, "openai")
    copy = json.loads(json.dumps(schema))
    assert _ensure_strict_json_schema(copy, path=(), root=copy) == schema
    assert schema == strict_schema(subject, "openai-responses")
    assert schema["type"] == "object"
    assert not any(f'"{word}":' in json.dumps(schema) for word in ("oneOf", "allOf", "default"))


@pytest.mark.slow
def test_anthropics_own_conversion_finds_nothing_unsupported():
    from anthropic import transform_schema

    schema = strict_schema(ship, "anthropic")
    # It would append what is unsupported to a description, in braces.
    assert "\\n\\n{" not in json.dumps(transform_schema(schema))
    assert '"description": "{' not in json.dumps(transform_schema(schema))
    assert schema["required"] == ["to", "price", "paid"]


def test_constraints_are_enforced_where_they_can_be_and_else_told_in_words():
    openai, claude = (strict_schema(ship, name)["properties"] for name in ("openai", "anthropic"))
    assert openai["count"] == {
        "anyOf": [{"type": "integer", "minimum": 1, "maximum": 9}, {"type": "null"}],
        "description": "(default: 1)",
    }
    assert claude["count"] == {
        "type": "integer",
        "description": "(default: 1, minimum: 1, maximum: 9)",
    }
    street = openai["to"]["items"]["properties"]["street"]
    assert street["description"] == "With its number (minLength: 2)"
    assert claude["speed"]["enum"] == ["slow", "fast"]
    looks_ahead = strict_schema(taking({"type": "string", "pattern": "^(?!a)"}), "openai")
    assert "pattern" not in looks_ahead["properties"]["it"]["anyOf"][0]


def nested(levels):
    schema = {"type": "string"}
    for _ in range(levels):
        schema = {"type": "object", "properties": {"a": schema}, "required": ["a"]}
    return described_by(schema)


def doubling(levels):
    shapes = {f"s{n}": {"anyOf": [{"$ref": f"#/$defs/s{n + 1}"}] * 2} for n in range(levels)}
    return taking({"$ref": "#/$defs/s0"}, **{"$defs": shapes | {f"s{levels}": {"type": "null"}}})


def with_properties(count):
    return described_by({"properties": {f"p{n}": {"type": "null"} for n in range(count)}})


@pytest.mark.parametrize(
    ("subject", "provider", "cause"),
    [
        (
            plant,
            "anthropic",
            "plant cannot be strict for anthropic: `tree.children[]` is recursive",
        ),
        (taking({"type": "object"}), "openai", "`it` is an object with keys of the caller's"),
        (taking({"type": "object", "additionalProperties": {"type": "null"}}), "anthropic", "keys"),
        (taking({}), "openai", "`it` has no type"),
        (taking({"type": "array"}), "anthropic", "`it[]` has no type"),
        (taking({"type": "array", "prefixItems": [{}]}), "openai", "`it` uses `prefixItems`"),
        (taking({"$ref": "#/nowhere"}), "openai", "refers to #/nowhere"),
        (taking({"enum": [[1]]}), "openai", "choices that are not plain values"),
        (taking({"enum": list(range(1001))}), "openai", "more than 1000 enum values"),
        (nested(11), "openai", "is nested deeper than 10 levels"),
        (with_properties(5001), "openai", "more than 5000 properties"),
        (doubling(50), "openai", "more than 50 references"),
        (doubling(49), "openai", "more than 20000 parts"),
    ],
)
def test_a_tool_that_cannot_be_strict_is_named_with_its_cause(subject, provider, cause):
    with pytest.raises(ApiError) as refusal:
        definitions([ship, subject], provider, strict=True)
    assert (refusal.value.status, refusal.value.code) == (422, "not_strict")
    [problem] = refusal.value.detail
    assert cause in problem["msg"]

    listed = [d.get("function", d) for d in definitions([ship, subject], provider, "auto")]
    assert [each.get("strict", False) for each in listed] == [True, False]


@pytest.mark.slow
def test_schemas_at_openais_limits_are_strict():
    for subject in (nested(10), taking({"enum": list(range(1000))})):
        assert strict_schema(subject, "openai")["additionalProperties"] is False
    # Checking so wide a schema against the metaschema takes seconds, and shows nothing more.
    [wide] = definitions([with_properties(5000)], "openai-responses", strict=True)
    assert (wide["strict"], wide["parameters"]["additionalProperties"]) == (True, False)


@pytest.mark.parametrize(
    ("subject", "strict_tools"),
    [
        (described_by({"type": "object"}), 20),
        (with_properties(2), 12),
        (taking({"type": ["string", "null"]}, required=["it"]), 16),
    ],
)
def test_auto_stays_within_what_anthropic_allows_a_request(subject, strict_tools):
    listed = definitions([subject] * 25, "anthropic", "auto")
    assert sum("strict" in each for each in listed) == strict_tools


def test_a_combination_at_the_top_is_told_in_words_since_providers_refuse_it():
    either = taking({"type": "string"}, anyOf=[{"required": ["it"]}])
    schema = definitions([either], "anthropic")[0]["input_schema"]
    assert "anyOf" not in schema
    assert schema["description"] == '(anyOf: [{"required":["it"]}])'


def test_null_means_the_default_only_where_it_cannot_mean_null():
    sent = {
        "to": [{"street": None, "floor": None, "note": None}],
        "paid": {"kind": "card", "fee": None},
        "speed": None,
        "day": None,
        "unknown": None,
    }
    assert without_placeholder_nulls(sent, ship.parameters) == {
        "to": [{"street": None, "note": None}],
        "paid": {"kind": "card"},
        "day": None,
        "unknown": None,
    }
    cash = {"paid": {"kind": "cash", "fee": None}}
    assert without_placeholder_nulls(cash, ship.parameters) == cash
    assert without_placeholder_nulls({"it": None}, taking({}).parameters) == {"it": None}


def instances(schema: dict[str, Any], root, depth=0):
    """What a model may send under a strict schema of `plant`."""
    if "$ref" in schema:
        return instances(root["$defs"][schema["$ref"].rpartition("/")[2]], root, depth + 1)
    if "anyOf" in schema:
        return st.one_of([instances(option, root, depth) for option in schema["anyOf"]])
    match schema["type"]:
        case "object":
            fields = schema["properties"].items()
            return st.fixed_dictionaries({k: instances(v, root, depth) for k, v in fields})
        case "array" if depth < 3:
            return st.lists(instances(schema["items"], root, depth), max_size=2)
    plain = {"array": st.just([]), "string": st.just("a"), "integer": st.integers()}
    return plain.get(schema["type"], st.none())


@settings(derandomize=True, max_examples=50, deadline=None, database=None)
@given(st.data())
def test_whatever_fits_the_strict_schema_fits_the_tool(data):
    schema = strict_schema(plant, "openai")
    sent = data.draw(instances(schema, schema))
    Draft202012Validator(schema).validate(sent)
    valid = plant._validate_arguments(without_placeholder_nulls(sent, plant.parameters))
    size = sent["tree"]["size"]
    assert valid.values["tree"].size == (1 if size is None else size)


def lenient_schema(subject, provider="openai"):
    [definition] = definitions([subject], provider)
    definition = definition.get("function", definition)
    schema = definition.get("parameters") or definition["input_schema"]
    Draft202012Validator.check_schema(schema)
    return schema


def test_every_array_says_what_its_items_are():
    @tool
    def plot(at: tuple[int, int], label: tuple[str, int] | None, rest: list): ...

    def arrays(part):
        if isinstance(part, dict):
            yield from [part] * (part.get("type") == "array")
            part = list(part.values())
        for inner in part if isinstance(part, list) else ():
            yield from arrays(inner)

    schema = lenient_schema(plot)
    assert [bool(each["items"]) for each in arrays(schema)] == [True] * 4
    good = {"at": [1, 2], "label": ["a", 1], "rest": [None, [[{}]], 1.5]}
    assert Draft202012Validator(schema).is_valid(good)
    for wrong in ({"at": [1, "2"]}, {"at": [1, 2, 3]}, {"label": [1, "a"]}):
        assert not Draft202012Validator(schema).is_valid(good | wrong)


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_another_languages_schema_is_given_in_the_draft_that_providers_read(provider):
    fields = {
        "name": {"type": "string", "pattern": r"^\p{L}+$", "nullable": True},
        "count": {"type": "integer", "minimum": 0, "exclusiveMinimum": True, "required": True},
        "pair": {"type": "array", "items": [{"$ref": "#/definitions/id"}, {"type": "null"}]},
        "far": {"$ref": "https://a.test/far.json"},
    }
    subject = described_by(
        {
            "$schema": "http://json-schema.org/draft-04/schema#",
            "properties": fields,
            "definitions": {"id": {"type": "integer"}},
        }
    )
    schema = lenient_schema(subject, provider)
    assert r"p{L}" in schema["properties"]["name"]["description"]
    theirs = Draft202012Validator(schema)
    assert theirs.is_valid({"name": None, "count": 1, "pair": [1, None], "far": 1})
    assert not any(map(theirs.is_valid, [{}, {"count": 0}, {"count": 1, "pair": ["a"]}]))
    given = {"name": None, "count": 1}
    assert without_placeholder_nulls(given, subject.parameters) == given


def refusal_of(function, *arguments):
    with pytest.raises(ApiError) as refusal:
        function(*arguments)
    assert refusal.value.status == 422
    return str(refusal.value)


@pytest.mark.parametrize("strict", [False, True])
def test_arguments_that_anthropic_refuses_get_names_that_lead_back_to_them(strict):
    own = ["a b", "$top", "top", "a" * 65, "größe", "名前"]
    properties = {name: {"type": "string"} for name in own}
    odd = described_by({"properties": properties, "required": own})
    schema = definitions([ship, odd], "anthropic", strict)[1]["input_schema"]
    plain = list(schema["properties"])
    assert all(re.fullmatch(r"[a-zA-Z0-9_.-]{1,64}", name) for name in plain)
    assert schema["required"] == plain
    written = dict(zip(plain, own, strict=True))
    assert with_own_names(written, odd.parameters) == {name: name for name in own}
    assert list(definitions([odd], "openai-responses")[0]["parameters"]["properties"]) == own


def test_the_tools_past_a_providers_limit_are_named_and_a_caller_can_choose():
    many = [described_by({}, f"t{n}") for n in range(130)]
    assert "no room for t128, t129." in refusal_of(definitions, many, "openai", "auto")
    assert len(definitions(many[:128], "openai", "auto")) == 128
    assert len(definitions(many)) == 130
    assert refusal_of(definitions, many[:21], "anthropic", True).count("t20 cannot be strict") == 1
    assert chosen(many, "t129, t3,t3") == [many[3], many[129]]
    assert chosen(many, "") == []
    assert "Unknown tool: shp. Did you mean ship?" in refusal_of(chosen, [ship], "shp")


def test_auto_lets_a_model_leave_a_field_of_a_patch_alone():
    class Patch(BaseModel):
        phone: str | None = None

    @tool
    def update(patch: Patch): ...

    assert "strict" not in definitions([update], "openai", "auto")[0]["function"]
    assert definitions([update], "anthropic", "auto")[0]["strict"]
    assert strict_schema(update, "openai")
