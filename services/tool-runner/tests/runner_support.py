"""What the `shop` fixture gives the tool runner's tests."""

import json
import os
import uuid
from pathlib import Path

from handrail.models import ActionItem, OperationStatus
from handrail.review import ReviewClient
from handrail_review.app import create_app as create_review_app
from handrail_review.settings import ReviewSettings
from handrail_tools.app import create_app
from handrail_tools.operations.operation import Operation
from handrail_tools.settings import ToolsSettings
from tests.harness import eventually

HERE = Path(__file__).parent


def offering(file_name):
    """The line of handrail.toml that offers the tools of a file beside this one."""
    return f"tools = [{json.dumps(str(HERE / file_name))}]\n"


TOOLS = offering("runner_tools.py")
PUBLIC = 'public_tools = ["*"]\n'


def bearer(token):
    return {"Authorization": f"Bearer {token}"} if token else {}


def output_of(result):
    """A result's output, with its `success` beside the other keys."""
    return json.loads(result["output"]) | {"success": result["success"]}


def queued_call(name, id="one", **attributes):
    """Alice's stored call, as a record."""
    ids = dict.fromkeys(("id", "session_id", "tool_call_id", "fingerprint"), id)
    plain = {"groups": [], "arguments": {}, "read_only": False, "idempotent": False}
    fields = plain | {"status": OperationStatus.QUEUED} | attributes
    return Operation(**ids, user_id="alice", tool_name=name, **fields)


class Shop:
    """The services, and plain HTTP requests to the latest tool runner, as alice by default."""

    def __init__(self, folder, environment, token, serve, spawn, http):
        self.folder, self.environment, self.token, self.http = folder, environment, token, http
        self.serve, self._spawn = serve, spawn
        self.key = environment["HANDRAIL_SERVICE_KEY"]
        self.url = self.review_url = None
        self.configure()

    def configure(self, policies="", tools=TOOLS):
        (self.folder / "handrail.toml").write_text(tools + policies)

    async def start(self, tools=None, at=None, **settings):
        """`settings` are HANDRAIL_* variables, in lower case and without that."""
        if tools is not None:
            self.configure(tools=tools)
        settings = ToolsSettings.from_environment(os.environ | _variables(settings))
        self.url = await self.serve(create_app(settings), at, root_path=settings.root_path)
        return self.url

    async def start_both(self, *arguments, **settings):
        await self.start_reviews()
        return await self.start(*arguments, **settings)

    async def spawn(self, **settings):
        process = await self._spawn("tools", self.folder / "handrail.toml", **_variables(settings))
        self.url = process.url
        return process

    async def start_reviews(self):
        app = create_review_app(ReviewSettings.from_environment())
        self.review_url = await self.serve(app, at=self.environment["HANDRAIL_REVIEW_URL"])

    async def request(self, method, path, token=None, url=None, **options):
        token = self.token(for_tools=True) if token is None else token
        address = f"{url or self.url}/api/tools{path}"
        return await self.http.request(method, address, headers=bearer(token), **options)

    async def post_call(self, name, arguments=None, id=None, token=None, url=None, **more):
        ids = {"session_id": "chat-1", "tool_call_id": id or uuid.uuid4().hex}
        body = ids | {"name": name, "arguments": {} if arguments is None else arguments} | more
        return await self.request("POST", "/call", token, url, json=body)

    async def call(self, *arguments, **options):
        response = await self.post_call(*arguments, **options)
        assert response.status_code == 200, response.text
        return output_of(response.json())

    async def begin(self, *arguments, **options):
        output = await self.call(*arguments, **options)
        assert output["type"] == "operation_started", output
        return output["operation_id"]

    async def operation(self, operation_id, wait=0):
        response = await self.request("GET", f"/operations/{operation_id}?wait={wait}", self.key)
        return response.raise_for_status().json()

    async def operations(self, token=None, **query):
        response = await self.request("GET", "/operations", token, params=query)
        return response.raise_for_status().json()["items"]

    async def ending(self, operation_id):
        operation = await self.operation(operation_id, wait=50)
        assert operation["result"], operation
        return output_of(operation["result"]) | {"status": operation["status"]}

    async def cancel(self, operation_id):
        response = await self.request("POST", f"/operations/{operation_id}/cancel")
        return response.raise_for_status().json()["status"]

    async def settle(self, operation_id, status, token=None, message=None):
        token = token or self.token("root", admin=True)
        body = {"status": status, "message": message}
        return await self.request("POST", f"/operations/{operation_id}/settle", token, json=body)

    async def decide(self, operation_id, approved=True, token=None, **more):
        async with ReviewClient(token=token or self.token()) as reviews:
            await reviews.decide(ActionItem(node_exec_id=operation_id, approved=approved, **more))

    async def waiting_reviews(self, count=1):
        async with ReviewClient(token=self.token()) as reviews:

            async def enough():
                pending = await reviews.pending()
                return len(pending) >= count and pending

            return await eventually(enough)

    async def decide_next(self, approved=True, **more):
        [review] = await self.waiting_reviews()
        await self.decide(review.node_exec_id, approved, **more)
        return review

    async def review(self, operation_id, token=None):
        """The review, once it exists."""
        address = f"{self.review_url}/api/review/items/{operation_id}"

        async def read():
            response = await self.http.get(address, headers=bearer(token or self.key))
            return response.is_success and response.json()

        return await eventually(read)

    async def reported(self, operation_id, status):
        """The review, once it has been told that its call ended in `status`."""

        async def read():
            review = await self.review(operation_id)
            return (review["outcome"] or {}).get("status") == status and review

        return await eventually(read)

    async def metric(self, sample):
        lines = (await self.http.get(f"{self.url}/metrics")).text.splitlines()
        return next((float(each.split()[-1]) for each in lines if each.startswith(sample)), None)

    async def until_idle(self):
        async def has_no_slot_in_use():
            return await self.metric('handrail_tool_slots_used{kind="all"}') == 0

        await eventually(has_no_slot_in_use)

    def effects(self, tool=None):
        ledger = self.folder / "effects"
        lines = ledger.read_text().splitlines() if ledger.exists() else []
        return [each for each in map(json.loads, lines) if tool in (None, each["tool"])]

    async def until_effects(self, tool, count=1):
        await eventually(lambda: len(self.effects(tool)) >= count)

    def release(self):
        (self.folder / "released").touch()


def _variables(settings):
    return {f"HANDRAIL_{name.upper()}": str(value) for name, value in settings.items()}
