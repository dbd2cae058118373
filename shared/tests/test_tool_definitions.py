"""`BaseTool` and `@tool`, without a tool runner."""

import json
from datetime import datetime
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import BaseModel, Field, SecretStr

from handrail.errors import ConfigurationError
from handrail.models import ChatSession, ErrorResponse, ToolResponseBase
from handrail.tools import BaseTool, ToolContext, tool

SESSION = ChatSession(session_id="s1", user_id="alice")


class Ship(BaseTool):
    description = "Ship a parcel."
    requires_auth = True
    parameters = {
        "type": "object",
        "properties": {
            "to": {"anyOf": [{"$ref": "#/$defs/place"}, {"type": "null"}]},
            "note": {"type": "string", "default": None},
        },
        "required": ["to"],
        "$defs": {"place": {"type": "object", "properties": {"country": {"default": "NL"}}}},
    }

    @property
    def name(self):
        return "ship"

    async def _execute(self, user_id, session, context: ToolContext, **kwargs):
        if kwargs["to"] is None:
            return ErrorResponse(message="Nowhere to go")
        return ToolResponseBase(type="shipped", message=context.tool_call_id, given=kwargs)


async def output_of(tool, user_id="alice", /, **arguments):
    result = await tool.execute(user_id, SESSION, "c1", **arguments)
    assert (result.toolCallId, result.toolName) == ("c1", tool.name)
    return json.loads(result.output) | {"success": result.success}


async def test_a_subclass_is_checked_has_its_defaults_filled_in_and_runs():
    assert Ship().as_openai_tool() == {
        "type": "function",
        "function": {
            "name": "ship",
            "description": "Ship a parcel.",
            "parameters": Ship.parameters,
        },
    }
    assert await output_of(Ship(), to={}) == {
        "type": "shipped",
        "message": "c1",
        "session_id": "s1",
        "given": {"to": {"country": "NL"}},
        "success": True,
    }
    assert not (await output_of(Ship(), to=None))["success"]
    errors = (await output_of(Ship(), note=["x"] * 10_000))["details"]["errors"]
    assert [each["loc"] for each in errors] == [["note"], ["to"]]
    assert len(errors[0]["msg"]) < 400 and "not of type 'string'" in errors[0]["msg"]
    for anonymous in (None, "anon_1"):
        assert (await output_of(Ship(), anonymous))["type"] == "need_login"


async def test_a_function_may_use_any_parameter_name_and_is_still_a_function():
    @tool
    def odd(
        self: int, /, user_id: str, context: ToolContext, *, _x: int = 2, model_config: int = 3
    ):
        """Has odd names."""
        return [self, user_id, context and context.user_id, _x, model_config]

    assert odd.description == "Has odd names."
    assert list(odd.parameters["properties"]) == ["self", "user_id", "_x", "model_config"]
    assert (await output_of(odd, self="1", user_id="bob"))["data"] == [1, "bob", "alice", 2, 3]
    assert (await output_of(odd, self=1, user_id="", context={}))["error"] == "invalid_arguments"
    assert odd(1, "bob", None) == [1, "bob", None, 2, 3]


def test_another_spelling_of_a_value_is_no_change_but_another_value_is():
    class Line(BaseModel):
        price: Decimal
        count: int = 1

    @tool
    def order(
        lines: list[Line], tags: set[str], at: Annotated[datetime, Field(description="")]
    ): ...

    def stays(**changes):
        payload = {
            "lines": [{"count": 1, "price": 0.1}],
            "tags": ["b", "c", "a"],
            "at": "2030-01-01T00:00:00+00:00",
        } | changes
        return order._validate_arguments(payload).are(payload)

    assert stays()
    assert not stays(lines=[{"price": 1}])
    assert not stays(lines=[{"price": 1, "count": "1"}])
    assert not stays(lines=[{"price": 1, "count": True}])
    assert not stays(lines=[{"price": 1, "count": 1, "free": True}])
    assert not stays(tags=["a", "a"])
    assert not stays(at=1893456000)


def plain(): ...
def starred(**anything): ...
def secret(password: SecretStr): ...
def yields():
    yield


@pytest.mark.parametrize(
    "function, attributes, words",
    [
        (plain, {"name": "a.b"}, "1 to 64"),
        (plain, {"name": "a" * 65}, "1 to 64"),
        (plain, {"require_review": True}, "unknown attribute 'require_review'"),
        (plain, {"required_groups": "finance"}, "not one string"),
        (plain, {"timeout": 0}, "above 0"),
        (starred, {}, "name each parameter"),
        (secret, {}, "cannot be a secret"),
        (yields, {}, "not yield"),
    ],
)
def test_a_function_that_cannot_be_a_tool_is_refused(function, attributes, words):
    with pytest.raises(ConfigurationError, match=words):
        tool(**attributes)(function)


@pytest.mark.parametrize(
    "members, words",
    [
        ({"parameters": {"type": "array"}}, "must describe an object"),
        ({"parameters": {"properties": 3}}, "not a JSON Schema"),
        ({"parameters": {"properties": {"user_id": {}}}}, "'user_id'"),
        ({"_execute": plain}, "async def _execute"),
        ({"execute": plain}, "never calls `execute`"),
    ],
)
def test_a_subclass_that_cannot_be_a_tool_is_refused(members, words):
    with pytest.raises(ConfigurationError, match=words):
        type("Broken", (Ship,), members)()._check_definition()
