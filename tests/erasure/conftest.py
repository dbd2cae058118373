import json
from datetime import timedelta
from pathlib import Path

import pytest

from handrail_service.storage.database import connect
from tests.erasure.office import Office
from tests.keys_and_stops.company import open_company

TOOLS = f"tools = [{json.dumps(str(Path(__file__).with_name('shop_tools.py')))}]\n"
SHORT_PAUSES = {
    "erasure.jobs.TIDY_SECONDS": 0.2,
    "erasure.jobs.WHILE_WAITING": timedelta(seconds=0.1),
    "erasure.commands.erase.WHILE_WAITING": timedelta(seconds=0.1),
    "erasure.commands.mentions.WHILE_WAITING": timedelta(seconds=0.1),
    "runs.jobs.intake.TICK_SECONDS": 0.25,
    "runs.jobs.recorder.TICK_SECONDS": 0.25,
    "runs.jobs.recorder.GATHER_SECONDS": 0.01,
}


@pytest.fixture
async def office(environment, serve, token, monkeypatch):
    monkeypatch.setenv("HANDRAIL_TOOLS_INTERNAL_URL", environment["HANDRAIL_TOOLS_URL"])
    for name, pause in SHORT_PAUSES.items():
        monkeypatch.setattr(f"handrail_review.{name}", pause)
    monkeypatch.setattr("tests.keys_and_stops.company.TOOLS", TOOLS)
    monkeypatch.setattr("tests.keys_and_stops.company.Company", Office)
    async with open_company(serve, token, monkeypatch) as office:
        yield office


@pytest.fixture
async def sql(database_url):
    connection = await connect(database_url)
    await connection.execute("SET search_path = handrail_review, handrail_tools")
    yield connection
    connection.terminate()
