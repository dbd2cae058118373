"""A company with several agents: replicas of both REST services, and short ways to call them."""

import asyncio
import copy
import json
import os
import uuid
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2

import handrail_review.app
import handrail_tools.app
from handrail_review.settings import ReviewSettings
from handrail_tools.settings import ToolsSettings
from runner_support import TOOLS, bearer, output_of
from tests.harness import eventually
from tests.harness.services import SERVICE_KEY as SERVICE

__all__ = ["SERVICE", "Company", "fresh", "open_company"]

# Within this, every replica heeds a stop or a revocation. It is a promise, not a speed.
PROMISED_SECONDS = 2
_APPS = {
    "review": (handrail_review.app.create_app, ReviewSettings),
    "tools": (handrail_tools.app.create_app, ToolsSettings),
}


def fresh():
    return uuid.uuid4().hex


@asynccontextmanager
async def open_company(serve, token, monkeypatch):
    monkeypatch.setenv("RUNNER_FOLDER", str(Path.cwd()))
    # Our callers are quicker than any one user may be.
    monkeypatch.setenv("HANDRAIL_MAX_TOOL_CALLS_PER_SECOND", "10000")
    async with httpx2.AsyncClient(timeout=90, verify=False, trust_env=False) as http:
        company = Company(serve, token, http)
        try:
            yield company
        finally:
            company.release()


class Company:
    """`who` is a token or a key. Work is alice's, unless it says otherwise.

    `alice` and `admin` decide, and `alice_acting` calls tools.
    """

    def __init__(self, serve, token, http):
        self.serve, self.token, self.http = serve, token, http
        self.alice, self.admin = token("alice"), token("root", admin=True)
        self.alice_acting = token("alice", for_tools=True)
        self.urls = {name: os.environ[f"HANDRAIL_{name.upper()}_URL"] for name in _APPS}
        self.apps = {}

    def config(self, policies=""):
        path = Path(f"{fresh()}.toml").absolute()
        path.write_text(TOOLS + policies)
        return path

    async def start(self, name, policies="", **settings):
        """One replica, at this object's address for it. `settings` are HANDRAIL_* variables."""
        settings.setdefault("config", self.config(policies))
        if name == "tools":
            settings["review_url"] = self.urls["review"]
        variables = {f"HANDRAIL_{key.upper()}": str(value) for key, value in settings.items()}
        create_app, kind = _APPS[name]
        self.apps[name] = create_app(kind.from_environment(os.environ | variables))
        self.urls[name] = await self.serve(self.apps[name], self.urls[name])

    async def start_both(self, policies="", **settings):
        for name in _APPS:
            await self.start(name, policies, **settings)

    async def shut(self, name):
        await self.serve.stop(self.urls[name])

    def at(self, **urls):
        other = copy.copy(self)
        other.urls = self.urls | urls
        return other

    async def second_replicas(self, policies="", **settings):
        other = self.at(review=None, tools=None)
        await other.start_both(policies, **settings)
        return other

    async def respond(self, who, method, path, body=None, headers=None, **query):
        url = self.urls["tools" if path.startswith(("/api/tools", "/mcp")) else "review"] + path
        headers = bearer(who) | (headers or {})
        return await self.http.request(method, url, json=body, params=query, headers=headers)

    async def send(self, who, method, path, body=None, expect=200, **query):
        __tracebackhide__ = True
        response = await self.respond(who, method, path, body, **query)
        if expect is None:
            return response
        assert response.status_code == expect, f"{method} {path}: {response.text[:2000]}"
        return response.json()

    async def get(self, who, path, **options):
        return await self.send(who, "GET", path, **options)

    async def listed(self, who, path, field, **query):
        page = await self.get(who, path, **query)
        return [item[field] for item in (page["items"] if isinstance(page, dict) else page)]

    async def new_key(self, agent="support", by=None, expect=201, **terms):
        body = {"agent": agent, **terms}
        return await self.send(by or self.admin, "POST", "/api/keys", body, expect)

    async def key(self, *arguments, **terms):
        return (await self.new_key(*arguments, **terms))["key"]

    async def revoke(self, key, by=None, **options):
        return await self.send(by or self.admin, "DELETE", f"/api/keys/{key['id']}", **options)

    async def stop(self, by=None, expect=201, **fields):
        body = {"reason": "It loops", **fields}
        return await self.send(by or self.admin, "POST", "/api/stops", body, expect)

    async def lift(self, stop, by=None, **options):
        return await self.send(by or self.admin, "DELETE", f"/api/stops/{stop['id']}", **options)

    async def ask(self, who, id=None, expect=200, wait=0, **fields):
        ids = {"user_id": "alice", "node_id": "mail", "graph_id": "shop", "graph_exec_id": "run"}
        body = ids | {"node_exec_id": id or fresh(), "input_data": {"amount": 10}} | fields
        return await self.send(who, "POST", "/api/review/request", body, expect, wait=wait)

    async def review(self, id, who=SERVICE, **options):
        return await self.get(who, f"/api/review/items/{id}", **options)

    async def approve(self, id, who=None, expect=200, **fields):
        body = {"reviews": [{"node_exec_id": id, "approved": True, **fields}]}
        return await self.send(who or self.alice, "POST", "/api/review/action", body, expect)

    async def call(self, who, name, arguments=None, id=None, expect=200, **fields):
        """What a model would read; or the error; or, with `expect=None`, the response."""
        ids = {"user_id": "alice", "session_id": "run", "tool_call_id": id or fresh()}
        body = ids | {"name": name, "arguments": arguments or {}} | fields
        answer = await self.send(who, "POST", "/api/tools/call", body, expect)
        return output_of(answer) if expect == 200 else answer

    async def refund(self, who, amount=1, **options):
        """The id of a call that awaits review."""
        return (await self.call(who, "refund", {"amount": amount}, **options))["operation_id"]

    async def operation(self, id, who=SERVICE, **options):
        return await self.get(who, f"/api/tools/operations/{id}", **options)

    async def ending(self, id):
        return (await self.operation(id, wait=50))["status"]

    async def rpc(self, who, method, params, expect=200):
        body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        headers = {"Accept": "application/json", "MCP-Protocol-Version": "2025-11-25"}
        return await self.send(who, "POST", "/mcp", body, expect, headers=headers)

    async def mcp(self, who, name, arguments=None, expect=200, **meta):
        """`call`, over MCP."""
        params = {"name": name, "arguments": arguments or {}, "_meta": {"user_id": "alice"} | meta}
        answer = await self.rpc(who, "tools/call", params, expect)
        return json.loads(answer["result"]["content"][0]["text"]) if expect == 200 else answer

    async def until_held(self, count=1):
        async def are_held():
            metrics = await self.respond(None, "GET", "/metrics")
            return f"\nhandrail_review_waiters {count}.0" in metrics.text

        await eventually(are_held)

    async def until_stopped(self, is_stopped=True, who=SERVICE, name="echo", **fields):
        """Wait for this tool runner to hear of a stop, or of its lifting."""

        async def agrees():
            return ("stopped" in await self.call(who, name, **fields)) == is_stopped

        await eventually(agrees, timeout=30)

    async def let_the_promise_fall_due(self):
        await asyncio.sleep(PROMISED_SECONDS)

    def effects(self, tool):
        lines = Path("effects").read_text().splitlines() if Path("effects").exists() else []
        return [each for each in map(json.loads, lines) if each["tool"] == tool]

    def release(self):
        """Let the slow tools finish."""
        Path("released").touch()

    def start_afresh(self):
        """Forget the tools' effects, and hold the slow ones again."""
        Path("effects").unlink()
        Path("released").unlink()
