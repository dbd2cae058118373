"""Fixtures for the tests of either SDK that make keys and stops."""

import httpx2
import pytest

from tests.sdk.desk import OWNER


@pytest.fixture(autouse=True)
def personal_keys(monkeypatch):
    monkeypatch.setenv("HANDRAIL_PERSONAL_KEY_NODES", "*")


@pytest.fixture
async def admin(desk, environment, token):
    headers = {"Authorization": f"Bearer {token(OWNER, admin=True)}"}
    url = environment["HANDRAIL_REVIEW_URL"]
    async with httpx2.AsyncClient(base_url=url, headers=headers, verify=False) as http:

        async def ask(method, path, **body):
            return (await http.request(method, path, json=body or None)).raise_for_status().json()

        yield ask
