"""What a tool's own types make of a reviewer's edit."""

from typing import Any, NamedTuple

from handrail import jsontext
from handrail.tools import BaseTool, ToolError, results
from handrail.tools.arguments import Arguments


class Edit(NamedTuple):
    payload: dict[str, Any]
    """With its defaults filled in. Approved as it is, it runs."""
    arguments: Arguments


def completed(tool: BaseTool, edit: dict[str, Any]) -> Edit | str:
    """The edit as the tool would complete it, or why it could not run."""
    try:
        arguments = tool._validate_arguments(edit)
        if arguments.are(edit):
            return Edit(edit, arguments)
        payload = _as_spelt_in(edit, arguments)
        again = tool._validate_arguments(payload)
        if again.are(payload):
            return Edit(payload, again)
    except ToolError as error:
        return str(error) or f"{tool.name} refuses it"
    except Exception as error:
        return f"its validation failed (incident {results.log_incident(tool.name, error)})"
    restless = [n for n in payload if not jsontext.same(payload[n], again.data.get(n))]
    return f"{', '.join(restless) or 'the arguments'}: validation changes it each time"


def _as_spelt_in(edit: dict[str, Any], arguments: Arguments) -> dict[str, Any]:
    """Keep the reviewer's 40 for a decimal's "40", so that only real changes are named."""
    data = arguments.data
    differing = [name for name in data if name in edit and edit[name] != data[name]]
    return data | {n: edit[n] for n in differing if arguments.are(data | {n: edit[n]})}
