"""The routes that the SDK calls, answered from memory."""

from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

from yarl import URL

from handrail import jsontext
from handrail.errors import ApiError
from handrail.models import CancelRequest, OutcomeReport, ReviewRequest, ToolCall
from handrail.rest import Answer
from handrail.testing.calls import Calls
from handrail.testing.changes import Changes
from handrail.testing.resumes import Resumes
from handrail.testing.reviews import Reviews
from handrail.testing.script import Moves, ScriptError
from handrail.testing.toolbox import Toolbox
from handrail.tools import BaseTool

_REVIEW_FILTERS = ("user_id", "graph_id", "graph_exec_id", "node_id", "status")
_CALL_FILTERS = ("user_id", "session_id", "tool_call_id", "status")


class Services:
    """Everything here runs on one event loop, so nothing needs a lock."""

    def __init__(self, tools: Iterable[BaseTool]) -> None:
        changes = Changes()
        self.moves = Moves()
        self.events: list[dict[str, Any]] = []
        self.toolbox = Toolbox(tools, self.moves)
        self.resumes = Resumes(changes)
        self.reviews = Reviews(self.moves, changes, self.resumes)
        self.calls = Calls(self.toolbox, self.reviews, changes, self.resumes)

    async def answer(self, method: str, url: URL, content: bytes) -> Answer:
        try:
            status, body = 200, await self._route(method, url, content)
        except ApiError as refusal:
            status, body = refusal.status, {"code": refusal.code, "detail": refusal.detail}
        return Answer(status, {}, jsontext.dumps(jsontext.plain(body, 2 * jsontext.MAX_DEPTH)))

    async def _route(self, method: str, url: URL, content: bytes) -> Any:
        path = url.raw_path
        route = [method, *map(unquote, path.partition("/api/")[2].split("/"))]
        if route == ["POST", "events"]:
            lines = content.splitlines()
            self.events += map(jsontext.loads_trusted, lines)
            return {"accepted": len(lines)}
        query = dict(url.query)
        wait = float(query.get("wait", 0))
        body = jsontext.loads_trusted(content or b"{}")
        match route:
            case ["POST", "review", "request"]:
                return await self.reviews.request(ReviewRequest(**body), wait)
            case ["GET", "review", "status", id]:
                return {"status": (await self.reviews.once_decided(id, wait)).status}
            case ["GET", "review", "items"]:
                return _page(self.reviews.matching(**_filters(query, _REVIEW_FILTERS)))
            case ["GET", "review", "items", id]:
                return self.reviews.get(id)
            case ["POST", "review", "items", id, "cancel"]:
                return self.reviews.cancel(id)
            case ["POST", "review", "items", id, "outcome"]:
                return self.reviews.report(id, OutcomeReport(**body))
            case ["POST", "review", "execution", run_id, "cancel"]:
                return {"reviews": self.reviews.cancel_run(run_id, CancelRequest(**body))}
            case ["POST", "resumes", queue, "take"]:
                return await self.resumes.take(queue, wait, int(query["limit"]))
            case ["POST", "resumes", queue, "renew"]:
                return self.resumes.renew(queue, body["receipts"])
            case ["POST", "resumes", queue, "done"]:
                return self.resumes.done(queue, body["receipts"])
            case ["GET", "tools"]:
                stored = {"true": True, "false": False}.get(query.get("stored", ""))
                return self.toolbox.definitions(query["format"], query.get("only"), stored)
            case ["POST", "tools", "call"]:
                if not body.get("user_id"):
                    raise ScriptError("The fake reads no tokens. Give the call a `user_id`.")
                return await self.calls.call(ToolCall(**body))
            case ["GET", "tools", "operations"]:
                return _page(self.calls.matching(**_filters(query, _CALL_FILTERS)))
            case ["GET", "tools", "operations", id]:
                return await self.calls.get(id, wait)
            case ["POST", "tools", "operations", id, "cancel"]:
                return await self.calls.cancel(id)
        raise ScriptError(f"The fake serves only what an agent does, not {method} {path}")


def _filters(query: dict[str, str], known: tuple[str, ...]) -> dict[str, str]:
    if unknown := query.keys() - {*known, "limit"}:
        raise ScriptError(f"The fake cannot filter by {min(unknown)}")
    return {name: value for name, value in query.items() if name in known}


def _page(oldest_first: list[Any]) -> dict[str, Any]:
    return {"items": oldest_first[::-1], "next_cursor": None}
