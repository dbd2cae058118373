"""Making a tool of a typed function."""

import functools
import inspect
from collections.abc import Callable, Collection
from typing import Annotated, Any, Generic, ParamSpec, TypedDict, TypeVar, Unpack, overload

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from handrail import jsontext
from handrail.errors import ConfigurationError, problems
from handrail.models import StreamToolOutputAvailable
from handrail.tools.arguments import Arguments, InvalidArguments
from handrail.tools.base import EXECUTE_PARAMETERS, BaseTool
from handrail.tools.context import ToolContext, context_parameters

P = ParamSpec("P")
R = TypeVar("R")

_ARGUMENTS = ConfigDict(extra="forbid", validate_default=True, allow_inf_nan=False)


class Attributes(TypedDict, total=False):
    name: str
    description: str
    requires_auth: bool
    is_long_running: bool
    requires_review: bool
    required_groups: Collection[str]
    read_only: bool
    idempotent: bool
    timeout: float | None


class FunctionTool(BaseTool, Generic[P, R]):
    """What `@tool` returns. Calling it calls the function."""

    def __init__(self, function: Callable[P, R], attributes: Attributes) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self.name = function.__name__
        self.description = inspect.getdoc(function) or ""
        for attribute, value in attributes.items():
            if attribute not in Attributes.__annotations__:
                raise ConfigurationError(f"Tool {self.name!r}: unknown attribute {attribute!r}")
            setattr(self, attribute, value)
        if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
            raise ConfigurationError(f"Tool {self.name!r}: a tool must return, not yield")
        self._signature = inspect.signature(function, eval_str=True)
        self._takes_context = context_parameters(
            {name: each.annotation for name, each in self._signature.parameters.items()}
        )
        self._model = self._model_of_parameters()
        self.parameters = self._model.model_json_schema(schema_generator=_ToolSchema)
        del self.parameters["title"]
        self._check_definition()

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    async def execute(self, /, *args: Any, **kwargs: Any) -> StreamToolOutputAvailable:
        """As `BaseTool.execute`. Pass its own three by position if the function shares a name."""
        user_id, session, call_id = *args, *map(kwargs.pop, EXECUTE_PARAMETERS[len(args) :])
        return await self._execute_here(user_id, session, call_id, kwargs)

    @property
    def _needs_thread(self) -> bool:
        return not inspect.iscoroutinefunction(self._function)

    def _validate_arguments(self, given: dict[str, Any]) -> Arguments:
        # From JSON, pydantic passes over a key that is a field's name rather than its alias.
        if unknown := [name for name in given if name not in self.parameters["properties"]]:
            given = {name: value for name, value in given.items() if name not in unknown}
        extra = {"type": "extra_forbidden", "msg": "There is no such parameter"}
        found: list[dict[str, Any]] = [extra | {"loc": [name]} for name in unknown]
        try:
            valid = self._model.model_validate_json(jsontext.dumps(given))
        except ValidationError as error:
            raise InvalidArguments(problems(error) + found) from None
        if found:
            raise InvalidArguments(found)
        return Arguments(
            data=valid.model_dump(mode="json", by_alias=True, round_trip=True),
            values={field.removeprefix("of_"): value for field, value in valid},
            typed=valid.model_dump(by_alias=True, round_trip=True),
        )

    async def _dispatch_call(self, arguments: Arguments, context: ToolContext) -> object:
        values = arguments.values | dict.fromkeys(self._takes_context, context)
        bound = inspect.BoundArguments(self._signature, values)
        call = functools.partial(self._function, *bound.args, **bound.kwargs)
        answer = await context._in_thread(call) if self._needs_thread else call()
        # A sync decorator around an async function returns its coroutine.
        return await answer if inspect.isawaitable(answer) else answer

    def _model_of_parameters(self) -> type[BaseModel]:
        fields: dict[str, Any] = {}
        for name, each in self._signature.parameters.items():
            if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
                raise ConfigurationError(f"Tool {self.name!r}: name each parameter, not {each}")
            if name not in self._takes_context:
                kind = Any if each.annotation is each.empty else each.annotation
                default = ... if each.default is each.empty else each.default
                # Through an alias, a parameter may have a name that pydantic keeps for itself.
                fields[f"of_{name}"] = (Annotated[kind, Field(alias=name)], default)
        return create_model(self.name, __config__=_ARGUMENTS, **fields)


class _ToolSchema(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: Any) -> bool:
        # A title that repeats the field's name only costs the model tokens.
        return False

    def generate_inner(self, schema: Any) -> dict[str, Any]:
        generated = super().generate_inner(schema)
        if generated.get("writeOnly"):
            raise ConfigurationError(
                "A tool's parameter cannot be a secret, since arguments are stored and shown"
            )
        return generated


@overload
def tool(function: Callable[P, R], /) -> FunctionTool[P, R]: ...
@overload
def tool(**attributes: Unpack[Attributes]) -> Callable[[Callable[P, R]], FunctionTool[P, R]]: ...
def tool(function: Any = None, /, **attributes: Unpack[Attributes]) -> Any:
    """Make a tool of a typed function, sync or async. The attributes are `BaseTool`'s.

    The name and description are by default the function's name and docstring.
    """
    if function is None:
        return lambda function: FunctionTool(function, attributes)
    return FunctionTool(function, attributes)
