"""A call as a model wrote it: its id and arguments may be anything."""

import json
import uuid
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from handrail import jsontext
from handrail.errors import ApiError, InvalidData, encodable, is_outside_nodes, shortened
from handrail.models import Operation, OperationPage, StreamToolOutputAvailable
from handrail.tools import results

Arguments = dict[str, Any] | str

# These refuse one call for what it is, so the model is told. After any other failure the call
# may have run, and a model would try again under a new id; the caller repeats it under its own.
_REFUSES_THE_CALL = frozenset({409, 410, 413, 422})
# The runner has its own, lower limit. This one only stops runaway recursion.
_MAX_DEPTH = 190
_REPEAT = (
    "This is a repeat: an earlier call had the same id and arguments, so this is that call's "
    "result, and nothing ran again."
)


@dataclass(frozen=True)
class ModelCall:
    id: Any
    name: Any
    arguments: Any


def derived_id(*parts: Any) -> str:
    """The same for the same JSON values, in every process and in every release."""
    return str(uuid.UUID(jsontext.digest(jsontext.plain(parts))[:32]))


def distinct_ids(calls: list[ModelCall], used: Iterable[Any] = ()) -> list[str | None]:
    """An id for each call of a turn that is not `used`: `call_0`, else `call_0_2`, and so on.

    None marks a call that the turn holds twice, id and all, as a faulty stream delivers it.
    """
    taken = set(used)
    ids: list[str | None] = []
    for position, call in enumerate(calls):
        if call.id and call in calls[:position]:
            ids.append(None)
            continue
        first = chosen = _as_text(call.id) or "call"
        count = 1
        while chosen in taken:
            count += 1
            chosen = f"{first}_{count}"
        taken.add(chosen)
        ids.append(chosen)
    return ids


def checked_arguments(given: Any) -> Arguments:
    """An object; or text that is not one, for the runner to say what is wrong with it."""
    value = given
    if isinstance(given, str):
        try:
            value = json.loads(given.strip() or "null")
        except (ValueError, RecursionError):
            return given
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise InvalidData("They must be a JSON object")
    for name, field in value.items():
        try:
            jsontext.plain(field, _MAX_DEPTH)
        except InvalidData as error:
            raise InvalidData(f"{shortened(_as_text(name))}: {error}") from None
    return value


def is_json_object(text: str) -> bool:
    with suppress(InvalidData):
        return isinstance(jsontext.loads(text), dict)
    return False


async def result_or_refusal(
    call: ModelCall, sending: Awaitable[StreamToolOutputAvailable], session_id: str
) -> StreamToolOutputAvailable:
    try:
        return await sending
    except InvalidData as error:
        output = results.error("invalid_arguments", f"Invalid arguments: {error}")
    except ApiError as refusal:
        if refusal.status not in _REFUSES_THE_CALL and not is_outside_nodes(refusal):
            raise
        output = results.error(refusal.code, str(refusal))
    return refused(call, output, session_id)


def refused(call: ModelCall, output: results.Output, session_id: str) -> StreamToolOutputAvailable:
    return results.result(output, _as_text(call.name), session_id, _as_text(call.id))


async def find_operation(
    operations: Callable[..., Awaitable[OperationPage]], call_id: str, **whose: str | None
) -> Operation | None:
    """The stored call with this id."""
    page = await operations(**whose, tool_call_id=call_id)
    return page.items[0] if page.items else None


def as_repeat(result: StreamToolOutputAvailable) -> StreamToolOutputAvailable:
    """Keep a model from taking an earlier call's success for a new one."""
    if is_repeat(result):
        return result
    output = jsontext.loads_trusted(result.output)
    output |= {"repeat": True, "message": f"{_REPEAT} {output['message']}"}
    return result.model_copy(update={"output": jsontext.dumps(output).decode()})


def is_repeat(result: StreamToolOutputAvailable) -> bool:
    return bool(jsontext.loads_trusted(result.output)["message"].startswith(_REPEAT))


def _as_text(value: Any) -> str:
    return "" if value is None else encodable(str(value))
