import base64
from pathlib import Path

import httpx2
import pytest

from tests.release.api import Api
from tests.release.source import latest_release
from tests.release.stored import Stored

SETTINGS = {
    "HANDRAIL_CONFIG": str(Path(__file__).with_name("handrail.toml")),
    "HANDRAIL_AUDIT_KEY": base64.b64encode(b"a seed that signs the tests' log").decode(),
    "HANDRAIL_SESSION_SECRET": "a-secret-that-seals-the-sessions-of-tests",
    "HANDRAIL_REVIEW_AUDIENCE": "handrail-review",
    "HANDRAIL_TOOL_LEASE": "3s",
    "HANDRAIL_MCP_WAIT": "0.2s",
    "HANDRAIL_REVIEW_RECHECK_INTERVAL": "2s",
}


@pytest.fixture
def release():
    return latest_release()


@pytest.fixture
async def stored(request, database_url, amqp_url):
    """The release that is the test's parameter, loaded and not yet migrated."""
    stored = Stored(request.param)
    await stored.load(database_url, amqp_url)
    return stored


@pytest.fixture
async def http():
    async with httpx2.AsyncClient(timeout=90, verify=False, trust_env=False) as http:
        yield http


@pytest.fixture
def api(environment, http, token, monkeypatch, tmp_path):
    for name, value in SETTINGS.items():
        monkeypatch.setenv(name, value)
    internal = environment["HANDRAIL_TOOLS_INTERNAL_URL"] = environment["HANDRAIL_TOOLS_URL"]
    monkeypatch.setenv("HANDRAIL_TOOLS_INTERNAL_URL", internal)
    (tmp_path / "dispatches").touch()
    return Api(http, token)
