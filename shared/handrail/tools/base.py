"""The class that every tool is an instance of."""

import inspect
import math
import re
from collections.abc import Callable, Collection
from functools import cached_property
from typing import Any

from handrail import jsontext
from handrail.errors import ConfigurationError, InvalidData
from handrail.models import ChatSession, StreamToolOutputAvailable, ToolResponseBase
from handrail.models.base import is_anonymous_id
from handrail.schemas.validator import InvalidSchema, Validator
from handrail.tools import results
from handrail.tools.arguments import Arguments, InvalidArguments, checked_by
from handrail.tools.context import ToolContext, context_parameters
from handrail.tools.facts import FactFinder

EXECUTE_PARAMETERS = ("user_id", "session", "tool_call_id")
_NAME = re.compile(r"[a-zA-Z0-9_-]{1,64}")


class BaseTool:
    """Set the attributes, as values or properties, and write `_execute`."""

    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema of an object."""
    requires_auth: bool = False
    is_long_running: bool = False
    """The caller gets an operation id at once, and collects the result later."""
    requires_review: bool = False
    required_groups: Collection[str] = ()
    """The caller must be in every one of these."""
    read_only: bool = False
    """It changes nothing, so running it twice or stopping it halfway is harmless."""
    idempotent: bool = False
    """Running it twice is harmless, so it may be run again after a crash or an exception."""
    timeout: float | None = None
    """Seconds; by default, the tool runner's limit."""
    version: str | None = None
    """While it stays the same, a waiting call still runs after a new description or schema."""
    connection: str | None = None
    """A `[connection.NAME]` of `handrail.toml`. The user's token is `context.access_token`."""
    _facts: Callable[..., Any] | None = None
    """Write this method to look up facts before a review. It takes any of the tool's parameters,
    `user_id`, `session` and a `ToolContext`, changes nothing, and returns a JSON object."""

    def as_openai_tool(self) -> dict[str, Any]:
        function = {
            "name": self.name,
            "description": self.description,
            "parameters": self.parameters,
        }
        return {"type": "function", "function": function}

    async def execute(
        self, user_id: str | None, session: ChatSession, tool_call_id: str, **kwargs: Any
    ) -> StreamToolOutputAvailable:
        """Run in this process, as in a test. Only the tool runner enforces reviews and groups."""
        return await self._execute_here(user_id, session, tool_call_id, kwargs)

    async def _execute(
        self, user_id: str | None, session: ChatSession, **kwargs: Any
    ) -> ToolResponseBase:
        raise NotImplementedError

    # The tool runner uses what follows. None of it is for a tool's author.

    @property
    def _needs_sign_in(self) -> bool:
        return bool(
            self.requires_auth
            or self.requires_review
            or self.required_groups
            or self.is_long_running
            or self.connection
        )

    @property
    def _needs_thread(self) -> bool:
        return False

    @property
    def _work_per_byte(self) -> float:
        """Of validating arguments. Against some schemas, even a few bytes can take long."""
        return math.inf

    def _validate_arguments(self, given: dict[str, Any]) -> Arguments:
        """Validate, and fill in defaults; or raise `InvalidArguments`."""
        if taken := [name for name in self._reserved_names if name in given]:
            problem = {"type": "extra_forbidden", "msg": "There is no such parameter"}
            raise InvalidArguments([problem | {"loc": [name]} for name in taken])
        # `_execute` may count on each of its parameters. Another server tells absent from null.
        return checked_by(self._compiled_schema, given, top_level_nulls=self._uses_execute)

    def _check_reviewable(self, arguments: Arguments | None = None) -> None:
        """Raise if an approved call could not run: with these arguments, or with any."""
        if self._has_facts:
            self._fact_finder()

    @property
    def _has_facts(self) -> bool:
        # A subclass may keep data of its own under this name.
        return callable(self._facts)

    def _fact_finder(self) -> FactFinder:
        assert self._facts is not None
        own = ("user_id", "session") if self._uses_execute else ()
        return FactFinder(self._facts, self.name, [*self.parameters.get("properties", ()), *own])

    async def _find_facts(self, arguments: Arguments, context: ToolContext) -> object:
        own = {"user_id": context.user_id, "session": context.session} if self._uses_execute else {}
        return await self._fact_finder().find(self._values_of(arguments), context, own)

    def _values_of(self, arguments: Arguments) -> dict[str, Any]:
        return arguments.values

    async def _dispatch_call(self, arguments: Arguments, context: ToolContext) -> object:
        """Do the work. Returns a `ToolResponseBase`, or the data of a `result`."""
        values = arguments.values | dict.fromkeys(self._context_names, context)
        try:
            running = self._execute(context.user_id, context.session, **values)
        except TypeError as mismatch:  # Its signature does not take what its schema allows.
            raise results.not_begun(self.name, mismatch) from None
        return await running

    async def _outcome_of(
        self, arguments: Arguments, context: ToolContext, expose: bool = False
    ) -> tuple[results.Output, bool]:
        """Do the work. Returns its output, and whether it succeeded."""
        try:
            value = await self._dispatch_call(arguments, context)
            return results.returned(self.name, value), not results.is_failure(value)
        except results.NotSent:
            raise
        except Exception as error:
            is_risky = not (self.read_only or self.idempotent)
            return results.raised(self.name, error, expose, may_have_acted=is_risky), False

    def _check_definition(self) -> None:
        """Raise `ConfigurationError` unless the tool can be offered."""
        if fault := self._definition_fault():
            name = getattr(self, "name", type(self).__name__)
            raise ConfigurationError(f"Tool {name!r}: {fault}")

    def _definition_fault(self) -> str | None:
        for attribute, kind in (("name", str), ("description", str), ("parameters", dict)):
            if not isinstance(getattr(self, attribute, None), kind):
                return f"`{attribute}` must be a {kind.__name__}"
        if not _NAME.fullmatch(self.name):
            return "a name is 1 to 64 letters, digits, _ and -"
        if isinstance(self.required_groups, str):
            return "`required_groups` must be a list of groups, not one string"
        if self.timeout is not None and not (
            isinstance(self.timeout, int | float) and self.timeout > 0
        ):
            return "`timeout` must be a number of seconds above 0"
        for attribute in ("version", "connection"):
            value = getattr(self, attribute)
            if value is not None and not (isinstance(value, str) and value.strip()):
                return f"`{attribute}` must be text in quotes, and not empty"
        if self.parameters.get("type", "object") != "object":
            return "`parameters` must describe an object"
        try:
            if unreadable := self._compiled_schema.unreadable_patterns:
                raise InvalidSchema(unreadable[0])
        except (InvalidSchema, InvalidData) as error:
            return f"`parameters` is not a JSON Schema: {error}"
        return self._subclass_fault() if self._uses_execute else None

    def _subclass_fault(self) -> str | None:
        if type(self).execute is not BaseTool.execute:
            return "the tool runner never calls `execute`; override `_execute` instead"
        if type(self)._execute is BaseTool._execute or not inspect.iscoroutinefunction(
            self._execute
        ):
            return "it needs an `async def _execute`"
        for name in self._reserved_names:
            if name in self.parameters.get("properties", {}):
                return f"its parameter {name!r} is named like one of `execute`'s; rename it"
        return None

    async def _execute_here(
        self, user_id: str | None, session: ChatSession, tool_call_id: str, given: dict[str, Any]
    ) -> StreamToolOutputAvailable:
        success = False
        if self._needs_sign_in and (not user_id or is_anonymous_id(user_id)):
            output = results.need_login(self.name)
        else:
            key = jsontext.digest([user_id, session.session_id, tool_call_id])
            context = ToolContext(user_id, session, tool_call_id, key)
            try:
                arguments = self._validate_arguments(jsontext.plain(given))
                output, success = await self._outcome_of(arguments, context)
            except Exception as error:
                output = results.raised(self.name, error)
        return results.result(output, self.name, session.session_id, tool_call_id, success)

    @property
    def _uses_execute(self) -> bool:
        return type(self)._dispatch_call is BaseTool._dispatch_call

    @cached_property
    def _reserved_names(self) -> tuple[str, ...]:
        return ("self", *EXECUTE_PARAMETERS, *self._context_names) if self._uses_execute else ()

    @cached_property
    def _context_names(self) -> list[str]:
        return context_parameters(inspect.get_annotations(self._execute))

    @cached_property
    def _compiled_schema(self) -> Validator:
        return Validator(jsontext.plain(self.parameters))
