"""What every kind of caller gets from every route, from MCP and from each built-in tool.

A new route or built-in tool fails the test until it has a row in `TABLE`. A row may be about a
subject, which is made afresh for each caller by the method of `Subjects` that the row names. Its id
takes the place of the path's parameter, and of "ID" in the row's body. A cell is one of:

    ok      a success, which mentions the subject if there is one
    -       a success that leaves the subject out
    login   a tool's result that asks the user to sign in
    a status

A person sends the token that the route is for. With the other one, they get 403 from the tool
runner, and from each route that changes something and is not in `NO_DECISION`.
"""

# ruff: noqa: E501 (a row reads best on one line)

import asyncio
import json
import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from unittest.mock import Mock

from starlette.routing import Mount

from handrail_tools.builtin_tools import builtin_tools
from tests.harness import eventually
from tests.keys_and_stops.company import SERVICE, fresh, open_company

# Every subject is alice's, through the agent whose key is `own`. `stranger` is another user,
# `other` is another agent's key, `personal` is alice's, and `revoked` was the own agent's.
CALLERS = "anonymous alice stranger admin auditor service own other personal revoked"


@dataclass
class Row:
    what: str
    cells: str
    about: str | None = None
    body: object = None


def all_get(cell):
    return " ".join(cell for _ in CALLERS.split())


RUN = {"user_id": "alice", "graph_id": "shop", "graph_exec_id": "ID"}
REQUEST = RUN | {"node_exec_id": "ID", "node_id": "mail", "input_data": 1}
STEP = RUN | {"event_type": "node_execution_update", "node_exec_id": "ID", "node_id": "mail"}
VOTE = {"reviews": [{"node_exec_id": "ID", "approved": True}]}
DONE = {"status": "succeeded"}
CALL = {"session_id": "ID", "tool_call_id": "ID", "name": "refund", "arguments": {"amount": 1}}
FOR_ALICE = {"user_id": "alice"}
STOP = {"reason": "It loops", "graph_exec_id": "ID"}
MARKS = FOR_ALICE | {
    "marks": [],
    "agent": None,
    "graph_exec_id": "ID",
    "node_id": "a",
    "call_id": "ID",
}
TOMORROW = (datetime.now(UTC) + timedelta(days=1)).isoformat()
PUBLIC = (
    *("/healthz", "/readyz", "/metrics", "/docs", "/openapi.json"),
    "/.well-known/oauth-protected-resource{resource}",
    *("/", "/reviews/{id}", "/history", "/runs", "/grants", "/unknown"),
    *("/agents", "/keys", "/reports", "/budgets", "/people", "/settings", "/connections"),
)

NO_DECISION = {
    "POST /api/review/items/{node_exec_id}/cancel",
    "POST /api/review/execution/{graph_exec_id}/cancel",
    "DELETE /api/review/grants/{grant_id}",
    "DELETE /api/keys/{id}",
    "POST /api/session",
    "DELETE /api/session",
}

# fmt: off
TABLE = [
    # Row(what,                                             anon  alice stran admin audit serv  own   other pers  revoked
    Row("POST /api/review/request",                        "401   403   403   403   403   ok    ok    ok    ok    401", "unused_id", REQUEST),
    Row("POST /api/review/request",                        "401   403   403   403   403   ok    ok    409   409   401", "approval", REQUEST),
    Row("POST /api/review/request",                        "401   403   403   403   403   ok    403   403   403   401", "unused_id", REQUEST | {"facts": {"paid": 9}}),
    Row("POST /api/review/screen",                         "401   403   403   403   403   403   ok    ok    ok    401", None, FOR_ALICE | {"node_id": "mail", "graph_exec_id": "ID"}),
    Row("GET /api/review/pending",                         "401   ok    -     -     -     403   403   403   403   401", "review"),
    Row("GET /api/review/execution/{graph_exec_id}",       "401   ok    -     -     -     403   403   403   403   401", "review"),
    Row("POST /api/review/action",                         "401   ok    404   403   403   403   403   403   403   401", "review", VOTE),
    Row("POST /api/review/items/{node_exec_id}/check",     "401   ok    404   403   403   403   403   403   403   401", "review", {"reviewed_data": "ID"}),
    Row("GET /api/review/items",                           "401   ok    -     ok    ok    ok    ok    -     -     401", "review"),
    Row("GET /api/review/export.csv",                      "401   ok    -     ok    ok    ok    ok    -     -     401", "review"),
    Row("GET /api/review/stats",                           "401   ok    ok    ok    ok    ok    ok    ok    ok    401"),
    Row("GET /api/review/items/{node_exec_id}",            "401   ok    404   ok    ok    ok    ok    404   404   401", "review"),
    Row("POST /api/review/items/{node_exec_id}/cancel",    "401   ok    404   403   403   ok    ok    404   404   401", "review"),
    Row("POST /api/review/execution/{graph_exec_id}/cancel", "401   ok    403   403   403   ok    ok    -     -     401", "review", FOR_ALICE),
    Row("POST /api/review/items/{node_exec_id}/outcome",   "401   403   403   403   403   ok    ok    404   404   401", "approval", DONE),
    Row("GET /api/review/grants",                          "401   ok    -     -     -     403   403   403   403   401", "grant"),
    Row("GET /api/review/grants/{grant_id}",               "401   ok    404   ok    ok    403   403   403   403   401", "grant"),
    Row("DELETE /api/review/grants/{grant_id}",            "401   ok    404   ok    404   403   403   403   403   401", "grant"),
    Row("GET /api/review/audit",                           "401   403   403   ok    ok    403   403   403   403   401"),
    Row("GET /api/review/audit/export",                    "401   403   403   ok    ok    403   403   403   403   401"),
    Row("GET /api/review/deliveries",                      "401   403   403   ok    ok    403   403   403   403   401"),
    Row("POST /api/review/deliveries/{id}/retry",          "401   403   403   404   403   403   403   403   403   401", "unused_id"),
    Row("POST /api/policies/apply",                        "401   403   403   ok    403   403   403   403   403   401", None, {"dry_run": True}),
    Row("GET /api/policies/replay",                        "401   403   403   422   422   403   403   403   403   401"),
    Row("GET /api/review/restrictions",                    "401   403   403   403   403   ok    403   403   403   401"),
    Row("GET /api/review/unknown",                         "401   403   403   ok    ok    403   403   403   403   401"),
    Row("POST /api/review/items/{node_exec_id}/settle",    "401   403   403   409   403   403   403   403   403   401", "review", DONE),
    Row("POST /api/review/audit/calls",                    "401   403   403   403   403   ok    403   403   403   401", None, {"records": []}),
    Row("POST /api/review/waiting",                        "401   403   403   403   403   ok    403   403   403   401", "review", {"ids": ["ID"]}),
    Row("GET /api/review/status/{node_exec_id}",           "401   403   403   403   403   -     -     404   404   401", "review"),
    Row("POST /api/review/items/{node_exec_id}/tool",      "401   403   403   403   403   409   403   403   403   401", "review", {"changed": False}),
    Row("POST /api/review/marks",                          "401   403   403   403   403   ok    403   403   403   401", None, MARKS),
    Row("GET /api/budgets",                                "401   403   403   ok    ok    403   403   403   403   401"),
    Row("GET /api/review/budgets/{node_exec_id}",          "401   -     404   -     -     403   403   403   403   401", "review"),
    Row("POST /api/events",                                "401   403   403   403   403   ok    ok    ok    ok    401", None, STEP | {"status": "RUNNING"}),
    Row("GET /api/runs",                                   "401   ok    -     ok    ok    ok    ok    -     -     401", "run"),
    Row("GET /api/runs/{graph_exec_id}",                   "401   ok    404   ok    ok    ok    ok    404   404   401", "run"),

    Row("POST /api/resumes/{queue}/take",                  "401   403   403   403   403   -     403   403   403   401", "queue"),
    Row("POST /api/resumes/{queue}/renew",                 "401   403   403   403   403   -     403   403   403   401", "queue", {"receipts": []}),
    Row("POST /api/resumes/{queue}/done",                  "401   403   403   403   403   -     403   403   403   401", "queue", {"receipts": []}),

    Row("PUT /api/people/self",                            "401   ok    ok    ok    ok    403   403   403   403   401"),
    Row("GET /api/people/self",                            "401   ok    ok    ok    ok    403   403   403   403   401"),
    Row("PUT /api/people/self/channel",                    "401   ok    ok    ok    ok    403   403   403   403   401", None, {"channel": "none"}),
    Row("POST /api/people/names",                          "401   -     -     ok    ok    403   403   403   403   401", "person", {"ids": ["ID"]}),
    Row("GET /api/people",                                 "401   403   403   ok    403   403   403   403   403   401", "person"),
    Row("DELETE /api/people/{id}",                         "401   403   403   -     403   403   403   403   403   401", "person"),
    Row("POST /api/delegations",                           "401   ok    ok    ok    ok    403   403   403   403   401", None, {"to": "deputy", "until": TOMORROW}),
    Row("GET /api/delegations",                            "401   ok    -     -     -     403   403   403   403   401", "delegation"),
    Row("DELETE /api/delegations/{id}",                    "401   -     404   -     404   403   403   403   403   401", "delegation"),
    Row("GET /api/reach/{node_exec_id}",                   "401   403   403   -     -     403   403   403   403   401", "review"),
    # With no Slack in the file, there is nothing to link.
    Row("POST /api/slack/link",                            "401   409   409   409   409   403   403   403   403   401"),
    Row("DELETE /api/slack/link",                          "401   ok    ok    ok    ok    403   403   403   403   401"),

    Row("GET /api/restore",                                "401   403   403   ok    ok    403   403   403   403   401"),
    Row("POST /api/restore/confirm",                       "401   403   403   ok    403   403   403   403   403   401"),

    Row("GET /api/agents",                                 "401   403   403   ok    ok    403   403   403   403   401"),
    Row("POST /api/keys",                                  "401   403   403   ok    403   403   403   403   403   401", None, {"agent": "new"}),
    Row("POST /api/keys",                                  "401   ok    ok    ok    ok    403   403   403   403   401", None, {"agent": "new", "personal": True}),
    Row("GET /api/keys",                                   "401   -     -     ok    ok    403   403   403   403   401", "key"),
    Row("GET /api/keys",                                   "401   ok    -     ok    ok    403   403   403   403   401", "personal_key"),
    Row("DELETE /api/keys/{id}",                           "401   404   404   ok    404   403   403   403   403   401", "key"),
    Row("DELETE /api/keys/{id}",                           "401   ok    404   ok    404   403   403   403   403   401", "personal_key"),
    Row("GET /api/keys/self",                              "401   403   403   403   403   403   ok    ok    ok    401"),

    Row("POST /api/stops",                                 "401   403   403   ok    403   403   403   403   403   401", "unused_id", STOP),
    Row("POST /api/stops",                                 "401   ok    403   ok    403   403   403   403   403   401", "unused_id", STOP | FOR_ALICE),
    Row("GET /api/stops",                                  "401   ok    -     ok    ok    ok    ok    -     -     401", "stop"),
    Row("DELETE /api/stops/{id}",                          "401   403   404   ok    403   403   403   403   403   401", "stop"),
    Row("DELETE /api/stops/{id}",                          "401   ok    404   ok    403   403   403   403   403   401", "alices_stop"),

    Row("POST /api/erasures",                              "401   403   403   ok    403   403   403   403   403   401", "unused_id", {"node_exec_id": "ID", "reason": "Asked"}),
    Row("GET /api/erasures",                               "401   403   403   ok    ok    403   403   403   403   401", "erasure"),
    Row("GET /api/erasures/{id}",                          "401   403   403   ok    ok    403   403   403   403   401", "erasure"),
    Row("POST /api/mentions",                              "401   403   403   ok    403   403   403   403   403   401", None, {"text": "ID"}),
    Row("GET /api/mentions/{id}",                          "401   403   403   ok    403   403   403   403   403   401", "mention"),

    Row("GET /api/tools",                                  "ok    ok    ok    ok    ok    ok    ok    ok    ok    401"),
    Row("POST /api/tools/call",                            "403   ok    403   403   403   ok    ok    ok    ok    401", "unused_id", CALL | FOR_ALICE),
    Row("POST /api/tools/call",                            "403   ok    403   403   403   ok    ok    409   409   401", "call_id", CALL | FOR_ALICE),
    Row("POST /api/tools/check",                           "401   403   403   403   403   ok    403   403   403   401", "operation", {"operation_id": "ID", "arguments": {"amount": 2, "note": "ID"}}),
    Row("POST /api/tools/erase",                           "401   403   403   403   403   ok    403   403   403   401", None, {"batch": "ID", "operation_id": "ID", "before": "2026-01-01T00:00Z"}),
    Row("POST /api/tools/erase/search",                    "401   403   403   403   403   ok    403   403   403   401", None, {"text": "ID"}),
    Row("POST /api/tools/erase/survey",                    "401   403   403   403   403   ok    403   403   403   401", None, {"runs": []}),
    Row("GET /api/tools/replay",                           "401   403   403   422   422   403   403   403   403   401"),
    Row("POST /api/tools/policies/check",                  "401   403   403   403   403   ok    403   403   403   401", None, {"outlines": []}),
    Row("GET /api/tools/operations",                       "401   ok    -     ok    ok    ok    ok    -     -     401", "operation"),
    Row("GET /api/tools/operations/{operation_id}",        "401   ok    404   ok    ok    ok    ok    404   404   401", "operation"),
    Row("POST /api/tools/operations/{operation_id}/cancel", "401   ok    404   403   403   ok    ok    404   404   401", "operation"),
    Row("POST /api/tools/operations/{operation_id}/settle", "401   403   403   409   403   403   403   403   403   401", "operation", DONE),
    Row("POST /mcp",                                       "ok    ok    ok    ok    ok    ok    ok    ok    ok    401", None, {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}),

    # The file has no connection, so one who may ask hears that there is none.
    Row("GET /api/tools/connections",                      "401   ok    ok    ok    ok    403   403   403   403   401"),
    Row("POST /api/tools/connections/{name}/start",        "401   404   404   404   404   403   403   403   403   401", "queue"),
    Row("POST /api/tools/connections/{name}/finish",       "401   404   404   404   404   403   403   403   403   401", "queue", {"code": "c", "state": "s"}),
    Row("DELETE /api/tools/connections/{name}",            "401   404   404   404   404   403   403   403   403   401", "queue"),

    # Each is called over REST and over MCP. A program calls for alice.
    Row("TOOL list_pending_reviews",                       "login ok    -     -     -     ok    ok    -     -     401", "review", {}),
    Row("TOOL get_review",                                 "login ok    404   404   404   ok    ok    404   404   401", "review", {"node_exec_id": "ID"}),
    Row("TOOL get_operation",                              "login ok    404   404   404   ok    ok    404   404   401", "operation", {"operation_id": "ID"}),

    # The inbox signs in people alone, and then goes by its cookie.
    Row("POST /api/session",                               "401   ok    ok    ok    ok    401   401   401   401   401"),
    Row("GET /api/session", all_get("401")),
    Row("DELETE /api/session", all_get("ok")),
    # With no identity provider, these have nothing for anyone.
    Row("GET /auth/login", all_get("400")),
    Row("GET /auth/callback", all_get("400")),
    # Open to all, though this file does not exist.
    Row("GET /static/{path}", all_get("404"), "unused_id"),
    Row("GET /grants/{id}", all_get("-"), "unused_id"),
    Row("GET /connections/{name}", all_get("-"), "unused_id"),
    *(Row(f"GET {path}", all_get("ok")) for path in PUBLIC),
]
# fmt: on


class Subjects:
    def __init__(self, company, own, id_prefix):
        self._company, self._own, self._id_prefix = company, own, id_prefix

    async def make(self, kind):
        return await getattr(self, kind)() if kind else ""

    async def unused_id(self):
        return self._id_prefix + fresh()

    async def review(self):
        """It waits, in a run with the same id."""
        id = await self.unused_id()
        await self._company.ask(self._own, id, graph_exec_id=id, input_data=1, editable=True)
        return id

    async def approval(self):
        await self._company.approve(id := await self.review())
        return id

    async def grant(self):
        company = self._company
        await company.approve(id := await self.review(), auto_approve_future=True)
        grants = await company.get(company.alice, "/api/review/grants")
        return next(grant["id"] for grant in grants if grant["node_exec_id"] == id)

    async def run(self):
        """The run of a review, once it has been recorded."""
        id = await self.review()

        async def is_recorded():
            return (await self._company.get(SERVICE, f"/api/runs/{id}", expect=None)).is_success

        await eventually(is_recorded)
        return id

    async def operation(self):
        return await self._company.refund(self._own)

    async def call_id(self):
        await self._company.refund(self._own, id=(id := fresh()), session_id=id)
        return id

    async def key(self):
        return (await self._company.new_key())["id"]

    async def personal_key(self):
        return (await self._company.new_key(by=self._company.alice, personal=True))["id"]

    async def stop(self, by=None):
        covered = {"user_id": "alice", "agent": "support", "graph_exec_id": fresh()}
        return (await self._company.stop(by, **covered))["id"]

    async def erasure(self):
        company, body = self._company, {"node_exec_id": fresh(), "reason": "Asked"}
        return (await company.send(company.admin, "POST", "/api/erasures", body, 202))["id"]

    async def mention(self):
        company = self._company
        return (await company.send(company.admin, "POST", "/api/mentions", {"text": fresh()}, 202))[
            "id"
        ]

    async def queue(self):
        return fresh()

    async def person(self):
        company = self._company
        await company.send(company.token(id := fresh(), name="Pat"), "PUT", "/api/people/self")
        return id

    async def delegation(self):
        company, body = self._company, {"to": fresh(), "until": TOMORROW}
        return (await company.send(company.alice, "POST", "/api/delegations", body, 201))["id"]

    async def alices_stop(self):
        return await self.stop(self._company.alice)


def routes_of(app):
    for route in app.routes:
        # A route that takes any method is /mcp, which clients post to.
        methods = ["GET"] if isinstance(route, Mount) else route.methods or ["POST"]
        yield from (f"{method} {route.path_format}" for method in methods if method != "HEAD")


async def from_route(company, who, service, what, id, body):
    method, path = what.split()
    company.http.cookies.clear()
    at_service = company.at(review=company.urls[service], tools=company.urls[service])
    headers = {"Accept": "application/json", "X-Handrail-Inbox": "1"}
    response = await at_service.respond(who, method, re.sub(r"\{\w+\}", id, path), body, headers)
    if response.is_success:
        return "ok" if id in response.text else "-"
    return str(response.status_code)


async def from_tool(company, who, way, what, id, arguments):
    user_id = "alice" if who == SERVICE or str(who).startswith("hr_") else None
    call = getattr(company, way)
    response = await call(who, what.split()[1], arguments, user_id=user_id, expect=None)
    if not response.is_success:
        return str(response.status_code)
    for sign, cell in {"need_login": "login", "not_found": "404", id: "ok"}.items():
        if sign in response.text:
            return cell
    return "-"


async def test_each_caller_gets_what_the_table_says(environment, serve, token, monkeypatch):
    monkeypatch.setattr("handrail_review.agents.keys.MAX_PERSONAL_KEYS", 100)
    monkeypatch.setattr("handrail_review.people.delegation.MOST_GIVEN", 100)
    monkeypatch.setattr("handrail_review.erasure.commands.mentions.MAX_RUNNING", 100)
    async with open_company(serve, token, monkeypatch) as company:
        await company.start_both(personal_key_nodes="*")
        tools = builtin_tools(Mock(), Mock(), Mock(), Mock(), Mock())
        ways = {f"TOOL {tool.name}": ["call", "mcp"] for tool in tools}
        for service, app in company.apps.items():
            for route in routes_of(app):
                ways.setdefault(route, []).append(service)
        unmatched = {row.what for row in TABLE} ^ set(ways)
        assert not unmatched, f"Each route and tool needs its row: {sorted(unmatched)}"

        own, other = await company.key("support"), await company.key("billing")
        personal = await company.new_key("support", company.alice, personal=True)
        await company.revoke(revoked := await company.new_key("support"))
        programs = SERVICE, own, other, personal["key"], revoked["key"]
        subjects = Subjects(company, own, personal["id_prefix"])

        def people(for_tools):
            roles = {"alice": {}, "bob": {}, "root": {"admin": True}, "ida": {"auditor": True}}
            return [token(name, for_tools=for_tools, **role) for name, role in roles.items()]

        async def cell(row, way, who, id):
            body = json.loads(json.dumps(row.body).replace('"ID"', json.dumps(id or fresh())))
            fetch = from_tool if row.what.startswith("TOOL") else from_route
            return await fetch(company, who, way, row.what, id, body)

        async def cells(row, way, callers):
            ids = await asyncio.gather(*(subjects.make(row.about) for _ in callers))
            return [await cell(row, way, *each) for each in zip(callers, ids, strict=True)]

        wrong = []
        for row in TABLE:
            for way in ways[row.what]:
                for_tools = way != "review" and not re.search("/settle|/connections", row.what)
                found = await cells(row, way, (None, *people(for_tools), *programs))
                wrong += [
                    f"{row.what} ({way}, {row.about}): {name} got {got}, not {due}"
                    for name, got, due in zip(
                        CALLERS.split(), found, row.cells.split(), strict=True
                    )
                    if got != due
                ]
                if not row.what.startswith("GET") and row.what not in NO_DECISION:
                    found = await cells(row, way, people(not for_tools))
                    if set(found) - {"404"} != {"403"}:
                        wrong.append(f"{row.what} ({way}): people's other tokens got {found}")
        assert not wrong, "\n".join(wrong)
