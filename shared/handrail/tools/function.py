"""Making a tool of a typed function."""

import copy
import functools
import inspect
from collections.abc import AsyncIterator, Callable, Collection, Iterator, Mapping
from types import MethodType
from typing import Any, Generic, ParamSpec, TypedDict, TypeVar, Unpack, overload

from handrail.errors import ConfigurationError
from handrail.models import StreamToolOutputAvailable
from handrail.tools.arguments import Arguments, InvalidArguments
from handrail.tools.base import EXECUTE_PARAMETERS, BaseTool
from handrail.tools.context import ToolContext, context_parameters
from handrail.tools.facts import FactFinder
from handrail.tools.parameters import Parameters
from handrail.tools.results import ToolError
from handrail.tools.signature import Callee

P = ParamSpec("P")
R = TypeVar("R")
Finder = TypeVar("Finder", bound=Callable[..., Any])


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
    version: str | None
    connection: str | None


class FunctionTool(BaseTool, Generic[P, R]):
    """What `@tool` returns. Calling it calls the function."""

    def __init__(
        self, function: Callable[P, R], attributes: Attributes, local_names: Mapping[str, Any]
    ) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function = function
        self._callee = Callee(function)
        self._needs_instance = self._callee.needs_instance
        self.name, self.description = self._callee.name, self._callee.description
        try:
            self._define(attributes, local_names)
        except ConfigurationError as error:
            raise ConfigurationError(f"Tool {self.name!r}: {error}") from None
        super()._check_definition()
        if self.requires_review:
            self._check_reviewable()

    def _define(self, attributes: Attributes, local_names: Mapping[str, Any]) -> None:
        for attribute, value in attributes.items():
            if attribute not in Attributes.__annotations__:
                raise ConfigurationError(f"unknown attribute {attribute!r}")
            setattr(self, attribute, value)
        if self._callee.yields:
            raise ConfigurationError("a tool must return, not yield")
        self._signature = self._callee.signature(local_names)
        every = self._signature.parameters
        self._takes_context = context_parameters({n: each.annotation for n, each in every.items()})
        self._parameters = Parameters(every[n] for n in every if n not in self._takes_context)
        self.parameters = self._parameters.schema

    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> R:
        return self._function(*args, **kwargs)

    def facts(self, function: Finder, /) -> Finder:
        """Decorate the function that looks up what policies and reviewers should know of a call.

        It takes any of the tool's parameters and its `ToolContext`, changes nothing, and returns
        a JSON object. It runs before the review is requested, and again for an edit. A
        `ToolError` refuses the call or the edit.
        """
        if self._facts:
            raise ConfigurationError(f"Tool {self.name!r}: it has a function for its facts already")
        if Callee(function).name == self._callee.name != "<lambda>":
            raise ConfigurationError(
                f"Tool {self.name!r}: its facts need a name of their own, or they would replace it"
            )
        FactFinder(function, self.name, self.parameters["properties"])
        self._facts = function
        return function

    def __get__(self, instance: object, owner: type | None = None) -> "FunctionTool[..., R]":
        """As a method, it is a tool of each instance."""
        if instance is None or not self._needs_instance:
            return self
        bound = copy.copy(self)
        bound._function, bound._needs_instance = MethodType(self._function, instance), False
        if self._facts and Callee(self._facts).needs_instance:
            bound._facts = MethodType(self._facts, instance)
        return functools.update_wrapper(bound, bound._function, updated=())  # type: ignore[return-value]

    def __eq__(self, other: object) -> bool:
        # Each look-up of a method makes a new copy.
        return (
            isinstance(other, FunctionTool)
            and self._callee is other._callee
            and self._function == other._function
        )

    def __hash__(self) -> int:
        return id(self._callee)

    async def execute(self, /, *args: Any, **kwargs: Any) -> StreamToolOutputAvailable:
        """As `BaseTool.execute`. Pass its own three by position if the function shares a name."""
        user_id, session, call_id = *args, *map(kwargs.pop, EXECUTE_PARAMETERS[len(args) :])
        return await self._execute_here(user_id, session, call_id, kwargs)

    @property
    def _needs_thread(self) -> bool:
        return not self._callee.is_async

    @property
    def _work_per_byte(self) -> float:
        return 1

    def _check_definition(self) -> None:
        if self._needs_instance:
            raise ConfigurationError(f"Tool {self.name!r}: it is a method, and needs an instance")
        super()._check_definition()

    def _validate_arguments(self, given: dict[str, Any]) -> Arguments:
        return self._parameters.validate(given)

    def _check_reviewable(self, arguments: Arguments | None = None) -> None:
        if faults := self._parameters.showing.faults:
            raise ConfigurationError(
                f"Tool {self.name!r}: a reviewer cannot be shown what would run: {faults[0]}"
            )
        try:
            if arguments:
                self._validate_arguments(arguments.data)
        except InvalidArguments as error:
            raise ToolError(
                f"{self.name} did not run. It needs a review, but its own types refuse these "
                f"arguments as a reviewer would see them, which its author must mend. {error}",
                code="cannot_be_reviewed",
                details=error.details,
            ) from None

    def _values_of(self, arguments: Arguments) -> dict[str, Any]:
        every = self._signature.parameters
        return {
            name: every[name].default for name in self.parameters["properties"]
        } | arguments.values

    async def _dispatch_call(self, arguments: Arguments, context: ToolContext) -> object:
        values = arguments.values | dict.fromkeys(self._takes_context, context)
        bound = inspect.BoundArguments(self._signature, values)
        if len(values) < len(self._signature.parameters):
            bound.apply_defaults()
        call = functools.partial(self._function, *bound.args, **bound.kwargs)
        answer = (
            await context._in_thread(lambda: _run_out(call())) if self._needs_thread else call()
        )
        # A sync decorator around an async function returns its coroutine.
        if inspect.isawaitable(answer):
            answer = await answer
        # A generator's code has yet to run, and may act or raise as any of the tool's does.
        if isinstance(answer, AsyncIterator):
            return [each async for each in answer]
        return _run_out(answer)


def _run_out(answer: object) -> object:
    return list(answer) if isinstance(answer, Iterator) else answer


@overload
def tool(function: Callable[P, R], /) -> FunctionTool[P, R]: ...
@overload
def tool(**attributes: Unpack[Attributes]) -> Callable[[Callable[P, R]], FunctionTool[P, R]]: ...
def tool(function: Any = None, /, **attributes: Unpack[Attributes]) -> Any:
    """Make a tool of a typed function, sync or async. The attributes are `BaseTool`'s.

    The name and description are by default the function's name and docstring.
    """
    # A postponed annotation may name a class that is local to where the tool is made.
    frame = inspect.currentframe()
    caller = frame and frame.f_back
    is_local = caller is not None and caller.f_locals is not caller.f_globals
    local_names = dict(caller.f_locals) if caller and is_local else {}
    if function is None:
        return lambda function: FunctionTool(function, attributes, local_names)
    return FunctionTool(function, attributes, local_names)
