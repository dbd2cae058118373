"""`world` is the fake in one run of a test and the real services in the other."""

import secrets
from pathlib import Path

import pytest

from handrail.review import ReviewClient
from handrail.testing import Fake
from tests.harness import eventually
from tests.sdk import shop_tools
from tests.sdk.desk import Desk

TOOLS = [shop_tools.refund, shop_tools.whoami, shop_tools.restock, shop_tools.send_mail]


class World:
    def __init__(self, ledger):
        self._ledger = ledger

    def paid(self):
        return [int(line) for line in self._ledger.read_text().split()]

    async def reviews(self, run_id, **filters):
        async with ReviewClient() as reviews:
            return (await reviews.history(graph_exec_id=run_id, **filters)).items[::-1]

    async def waiting(self, run_id):
        """The run's newest waiting review, once there is one."""
        return (await eventually(lambda: self.reviews(run_id, status="WAITING")))[-1]


class Faked(World):
    def __init__(self, ledger, fake):
        super().__init__(ledger)
        self._fake = fake
        for name in ("refund", "offer", "other", "which"):
            fake.on(name).wait()

    async def approve(self, run_id, edit=None, message=None):
        review = await self.waiting(run_id)
        script = self._fake.on(review.node_exec_id)
        script.answer(edit) if review.kind == "question" else script.approve(edit, message)

    async def reject(self, run_id, message, revise=False):
        self._fake.on((await self.waiting(run_id)).node_exec_id).reject(message, revise=revise)

    async def facts_of(self, review):
        return next(r.facts for r in self._fake.reviews if r.node_exec_id == review.node_exec_id)

    async def events(self, run_id, until="COMPLETED"):
        ours = [e for e in self._fake.events if run_id in (e.get("id"), e.get("graph_exec_id"))]
        return [event for event in ours if event["event_type"] != "text_delta"]


class Real(World):
    def __init__(self, ledger, desk):
        super().__init__(ledger)
        self._desk = desk
        self.events = desk.events

    async def approve(self, run_id, edit=None, message=None):
        review = await self.waiting(run_id)
        if edit and review.graph_id == "chat":
            # The inbox, too, first has the tool add its defaults.
            path = f"items/{review.node_exec_id}/check"
            edit = (await self._desk.as_owner("POST", path, {"reviewed_data": edit}))["payload"]
        await self._desk.decide(review, reviewed_data=edit, message=message)

    async def reject(self, run_id, message, revise=False):
        review = await self.waiting(run_id)
        await self._desk.decide(review, approved=False, message=message, revise=revise)

    async def facts_of(self, review):
        return (await self._desk.as_owner("GET", f"items/{review.node_exec_id}"))["facts"]


@pytest.fixture(params=["fake", pytest.param("real", marks=pytest.mark.integration)])
def services(request):
    """The real ones' fixtures, which are asked for only where they are needed."""
    if request.param == "real":
        return [request.getfixturevalue(name) for name in ("environment", "serve", "token")]
    return None


@pytest.fixture
async def world(services, tmp_path, monkeypatch):
    (ledger := tmp_path / "ledger").touch()
    monkeypatch.setenv("SHOP_LEDGER", str(ledger))
    if services is None:
        with Fake(TOOLS) as fake:
            yield Faked(ledger, fake)
        return
    monkeypatch.setenv("HANDRAIL_CONFIG", str(Path(__file__).with_name("shop_tools.toml")))
    monkeypatch.setenv("HANDRAIL_TOOLS_INTERNAL_URL", services[0]["HANDRAIL_TOOLS_URL"])
    monkeypatch.setenv("HANDRAIL_CONNECTIONS_KEY", secrets.token_urlsafe(32))
    desk = Desk(*services, ledger)
    await desk.start("review", "tools")
    yield Real(ledger, desk)
