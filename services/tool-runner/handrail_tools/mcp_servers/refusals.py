"""Which of an MCP server's answers, other than a result, mean that the call was not carried out."""

import re

from mcp import MCPError, types
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from pydantic import ValidationError

from handrail.errors import describe
from handrail.tools import ToolError
from handrail.tools.results import NotSent
from handrail_tools.mcp_servers.config import Server
from handrail_tools.mcp_servers.transports import NotAuthorized
from handrail_tools.toolbox.outside import NEVER_CONNECTED

# The specification gives these to a request that the server did not process. It also gives
# PARSE_ERROR and INVALID_REQUEST, but the SDK uses those for an answer that it cannot read.
_NOT_PROCESSED = (
    types.METHOD_NOT_FOUND,
    types.INVALID_PARAMS,
    types.HEADER_MISMATCH,
    types.UNSUPPORTED_PROTOCOL_VERSION,
)
# The TypeScript SDK also says INVALID_PARAMS when a tool has run, and its result breaks its schema.
_OF_A_RESULT = re.compile("output validation|structured content", re.IGNORECASE)


def refusal_in(error: Exception, server: str) -> ToolError | NotSent | None:
    """None if the call may have run."""
    if not isinstance(error, MCPError):
        return None
    # A GET that fails is the SDK trying to resume the answer to a call that was sent.
    if isinstance(error.__cause__, NEVER_CONNECTED) and error.__cause__.request.method == "POST":
        return NotSent(f"The MCP server {server} took no connection")
    if refusal := sign_in_refused(error):
        return needs_sign_in(server, refusal)
    if isinstance(error, SessionNotFoundError):
        words = f"The MCP server {server} had lost its session, so the call did not run"
        return ToolError(words, code="unavailable")
    if error.code == types.MISSING_REQUIRED_CLIENT_CAPABILITY:
        return needs_first(server, [error.message])
    if error.code == types.URL_ELICITATION_REQUIRED:
        return needs_first(server, [error.message, *_links_in(error)])
    is_refusal = error.code in _NOT_PROCESSED and not _OF_A_RESULT.search(error.message)
    return ToolError(error.message) if is_refusal else None


def refusal_to_go_on(answer: types.InputRequiredResult, server: str) -> ToolError | None:
    """None if it asks for nothing: then it has paused, and may have done part of the work."""
    needs = [
        _words_of(request.params) if isinstance(request, types.ElicitRequest) else request.method
        for request in (answer.input_requests or {}).values()
    ]
    return needs_first(server, needs) if needs else None


def sign_in_refused(error: BaseException) -> NotAuthorized | None:
    error = _first_in(error)
    causes = (error, error.__cause__)
    return next((each for each in causes if isinstance(each, NotAuthorized)), None)


def cause_of(error: BaseException, server: Server) -> str:
    """Why a session ended, or could not be opened."""
    error = _first_in(error)
    if isinstance(error, TimeoutError):
        return "it did not answer in time"
    if server.command and isinstance(error, ConnectionClosedError):
        return "its program ended; what it printed is under mcp_server_output"
    return str(sign_in_refused(error) or describe(error))


def _first_in(error: BaseException) -> BaseException:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return error


def needs_sign_in(server: str, refusal: NotAuthorized) -> ToolError:
    """The status tells the runner whether to renew a user's token."""
    error = needs_first(server, [str(refusal)])
    error.details = {"http_status": refusal.status}
    return error


def needs_first(server: str, needs: list[str]) -> ToolError:
    return ToolError(
        f"The MCP server {server} did not carry out the call. It first needs input or a sign-in, "
        f"which Handrail does not pass on: {'; '.join(needs)}",
        code="input_required",
    )


def _links_in(error: MCPError) -> list[str]:
    try:
        data = types.ElicitationRequiredErrorData.model_validate(error.data)
    except ValidationError:
        return []
    return [_words_of(each) for each in data.elicitations]


def _words_of(asked: types.ElicitRequestParams) -> str:
    return f"{asked.message} ({asked.url})" if asked.mode == "url" else asked.message
