import httpx2
import pytest

from runner_support import Shop


@pytest.fixture
async def shop(tmp_path, monkeypatch, environment, token, serve, spawn):
    monkeypatch.setenv("RUNNER_FOLDER", str(tmp_path))
    async with httpx2.AsyncClient(timeout=90, verify=False) as http:
        shop = Shop(tmp_path, environment, token, serve, spawn, http)
        yield shop
        shop.release()
