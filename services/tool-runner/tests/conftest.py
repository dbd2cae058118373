from contextlib import closing

import httpx2
import pytest

from handrail_service.storage.database import Database
from handrail_tools.operations import change
from handrail_tools.operations.storage.store import OperationStore
from handrail_tools.reviews import storage
from handrail_tools.reviews.commands import gate
from handrail_tools.reviews.jobs import rechecks
from handrail_tools.settings import ToolsSettings
from runner_support import Shop


@pytest.fixture
async def shop(tmp_path, monkeypatch, environment, token, serve, spawn):
    monkeypatch.setenv("RUNNER_FOLDER", str(tmp_path))
    async with httpx2.AsyncClient(timeout=90, verify=False) as http:
        shop = Shop(tmp_path, environment, token, serve, spawn, http)
        yield shop
        shop.release()


@pytest.fixture
async def store(environment):
    settings = ToolsSettings.from_environment()
    with closing(Database(settings.database_url, 4)) as database:
        yield OperationStore(database, change.Limits(lease=settings.tool_lease))


@pytest.fixture
def quick_rechecks(monkeypatch):
    """For a test in which the first request for a review fails, and is made again."""
    for module in (change, gate, storage):
        monkeypatch.setattr(module, "REVIEW_RETRY_SECONDS", 0.3)
    monkeypatch.setattr(rechecks, "REST_SECONDS", 0.1)
