from pathlib import Path

import httpx2
import pytest

from handrail_review.app import create_app as create_review
from handrail_review.settings import ReviewSettings
from handrail_tools.app import create_app as create_tools
from handrail_tools.settings import ToolsSettings
from tests.identity.provider import Provider

TOOLS = '''
from handrail.tools import tool

@tool(requires_review=True)
def refund(amount: int) -> str:
    """Refund an order."""
    return "refunded"

@tool(read_only=True)
def today() -> str:
    """Say what day it is."""
    return "Monday"
'''
CONFIG = """
tools = ["company_tools.py"]
public_tools = ["today"]

[[policy]]
name = "refunds"
nodes = ["refund"]
reviewers = {reviewers}
"""


class Company:
    """A provider, and the review service and tool runner set up by its recipe."""

    def __init__(self, serve, environment, http):
        self._serve, self._environment, self.http = serve, environment, http
        self.inbox = environment["HANDRAIL_REVIEW_URL"]
        self.tools = environment["HANDRAIL_TOOLS_URL"]

    async def start_inbox(self, name, reviewers='["group:finance"]', **changes):
        Path("company_tools.py").write_text(TOOLS)
        Path("handrail.toml").write_text(CONFIG.format(reviewers=reviewers))
        self.provider = Provider(name)
        await self._serve(self.provider.app, at=self.provider.url)
        ours = {"HANDRAIL_JWT_SECRET": None, "HANDRAIL_PUBLIC_URL": self.inbox}
        self._environment = self._environment | self.provider.recipe() | ours | changes
        await self._serve(create_review(self._read(ReviewSettings, {})), at=self.inbox)

    async def start_tools(self, **changes):
        await self._serve(create_tools(self._read(ToolsSettings, changes)), at=self.tools)

    def _read(self, shape, changes):
        merged = self._environment | changes
        return shape.from_environment({name: value for name, value in merged.items() if value})

    async def ask(self, owner):
        """Asks for the review of a refund, as the tool runner would."""
        ids = dict.fromkeys(["node_exec_id", "node_id", "graph_exec_id", "graph_id"], "refund")
        request = ids | {"user_id": owner.id, "input_data": {"amount": 1}, "editable": False}
        key = self._environment["HANDRAIL_SERVICE_KEY"]
        (await self.send(key, "POST", "/api/review/request", request)).raise_for_status()

    async def sign_in(self, person):
        """Returns the page that the person ends on."""
        self.provider.person = person
        return await self.http.get(f"{self.inbox}/auth/login", follow_redirects=True)

    async def session(self):
        return (await self.http.get(f"{self.inbox}/api/session")).json()

    async def send(self, token, method, path, body=None):
        service = self.tools if path.startswith(("/api/tools", "/mcp")) else self.inbox
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        headers["Accept"] = "application/json"
        if path == "/mcp":
            headers["Accept"] += ", text/event-stream"
        return await self.http.request(method, service + path, json=body, headers=headers)

    async def refund(self, token):
        call = {
            "session_id": "s",
            "tool_call_id": "c",
            "name": "refund",
            "arguments": {"amount": 1},
        }
        return await self.send(token, "POST", "/api/tools/call", call)

    async def waiting(self, token):
        return (await self.send(token, "GET", "/api/review/pending")).json()

    async def approve(self, token, review):
        vote = {
            "node_exec_id": review["node_exec_id"],
            "digest": review["digest"],
            "approved": True,
        }
        return await self.send(token, "POST", "/api/review/action", {"reviews": [vote]})


@pytest.fixture
async def company(serve, environment):
    async with httpx2.AsyncClient(trust_env=False, verify=False, timeout=60) as http:
        yield Company(serve, environment, http)
