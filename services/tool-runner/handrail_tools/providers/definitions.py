"""Tool definitions, ready for a provider's `tools` parameter."""

from collections import Counter
from collections.abc import Iterable
from difflib import get_close_matches
from typing import Any, Literal

from handrail import jsontext
from handrail.errors import ApiError, shortened
from handrail.schemas.drafts import modern
from handrail.schemas.validator import MAX_PROBLEMS
from handrail.tools import BaseTool
from handrail.tools.function import FunctionTool
from handrail.tools.providers import definition_of
from handrail_tools.providers.dialects import ANTHROPIC, OPENAI, Dialect
from handrail_tools.providers.lenient import lenient
from handrail_tools.providers.names import with_plain_names
from handrail_tools.providers.references import typed_as_object
from handrail_tools.providers.strict import NotStrict, StrictSchema

Format = Literal["openai", "openai-responses", "anthropic"]
Strictness = bool | Literal["auto"]

MAX_CHAT_TOOLS = 128


def chosen(tools: Iterable[BaseTool], only: str | None) -> list[BaseTool]:
    """The tools that `only` names, with commas between the names; or all."""
    by_name = {tool.name: tool for tool in tools}
    if only is None:
        return list(by_name.values())
    names = {name.strip() for name in only.split(",")} - {""}
    if unknown := sorted(names - by_name.keys())[:MAX_PROBLEMS]:
        refusals = []
        for name in map(shortened, unknown):
            hint = "".join(f". Did you mean {n}?" for n in get_close_matches(name, by_name, n=1))
            refusals.append(_refusal("unknown_tool", "only", f"Unknown tool: {name}{hint}"))
        raise ApiError(422, "unknown_tool", refusals)
    return [tool for name, tool in by_name.items() if name in names]


def definitions(
    tools: Iterable[BaseTool], format: Format = "openai", strict: Strictness = False
) -> list[dict[str, Any]]:
    """With `strict` true every tool must be strict; with "auto", as many as the provider takes."""
    dialect = ANTHROPIC if format == "anthropic" else OPENAI
    schemas = [(tool, typed_as_object(modern(jsontext.plain(tool.parameters)))) for tool in tools]
    if format == "anthropic":
        schemas = [(tool, with_plain_names(schema)) for tool, schema in schemas]
    # Without `strict`, this format is also how clients find out which tools there are.
    elif format == "openai" and strict and (extra := schemas[MAX_CHAT_TOOLS:]):
        names = shortened(", ".join(tool.name for tool, _ in extra))
        cause = (
            f"OpenAI takes {MAX_CHAT_TOOLS} tools, which leaves no room for {names}. "
            "Choose tools by name with `only`"
        )
        raise ApiError(422, "not_for_provider", [_refusal("not_for_provider", "format", cause)])
    listed, refusals = [], []
    used: Counter[str] = Counter()
    for tool, schema in schemas:
        try:
            converted = StrictSchema(schema, dialect) if strict else None
            if converted and (strict is True or not _confuses_null_with_absent(tool, converted)):
                used = _within_budget(used + converted.counts + Counter(tools=1), dialect)
                listed.append(definition_of(tool, format, converted.schema, strict=True))
                continue
        except NotStrict as cause:
            message = f"{tool.name} cannot be strict for {format}: {cause}. Use strict=auto"
            refusals.append(_refusal("not_strict", "strict", message))
        listed.append(definition_of(tool, format, lenient(schema)))
    if refusals and strict is True:
        raise ApiError(422, "not_strict", refusals)
    return listed


def _confuses_null_with_absent(tool: BaseTool, strict: StrictSchema) -> bool:
    """A model that must send every key would clear each field of a patch that it meant to leave."""
    gets_every_parameter = isinstance(tool, FunctionTool) or tool._uses_execute
    at_the_top = 0 if gets_every_parameter else strict.counts["forced nulls at the top"]
    return bool(strict.counts["forced nulls"] or at_the_top)


def _refusal(code: str, parameter: str, message: str) -> dict[str, Any]:
    return {"type": code, "loc": ["query", parameter], "msg": message}


def _within_budget(used: Counter[str], dialect: Dialect) -> Counter[str]:
    limits = {
        "tools": dialect.max_tools,
        "optional keys": dialect.max_optional_keys,
        "unions": dialect.max_unions,
    }
    for what, limit in limits.items():
        if used[what] > limit:
            raise NotStrict("", f"takes the request past {limit} {what} in strict mode")
    return used
