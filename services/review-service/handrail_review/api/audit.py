"""The routes of the audit log."""

from starlette.responses import Response, StreamingResponse

from handrail.models import AuditPage
from handrail.models.base import AgentName, Id
from handrail_review.commands import audit
from handrail_review.commands.runtime import Runtime
from handrail_service.identity import Kind
from handrail_service.web.queries import PageQuery
from handrail_service.web.routes import route


class AuditQuery(PageQuery):
    node_exec_id: Id | None = None
    """Only the records of this review."""
    agent: AgentName | None = None
    all: bool = False
    """Also the kinds of record that released clients cannot read, such as keys and erasures."""


class AuditRoutes:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    @route("GET", "/api/review/audit", allow=Kind.OVERSEER, lists=True)
    async def list_audit_records(self, query: AuditQuery) -> AuditPage:
        """The audit log, oldest first. A page of large records may be short."""
        page = await audit.read_records(self._runtime, **query.model_dump())
        return AuditPage(items=[each.shown() for each in page.items], next_cursor=page.next_cursor)

    @route("GET", "/api/review/audit/export", allow=Kind.OVERSEER)
    async def export_audit_log(self) -> Response:
        """All that was committed before this request, as JSON Lines for `handrail audit verify`."""
        return StreamingResponse(
            await audit.export(self._runtime),
            media_type="application/x-ndjson",
            headers={"Content-Disposition": 'attachment; filename="handrail-audit.jsonl"'},
        )
