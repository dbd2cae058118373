import pytest

from tests.sdk.desk import EXAMPLE, Desk


@pytest.fixture(autouse=True)
def _no_framework_telemetry(monkeypatch):
    monkeypatch.setenv("OPENAI_AGENTS_DISABLE_TRACING", "1")
    monkeypatch.setenv("LANGSMITH_TRACING", "false")
    monkeypatch.setenv("LANGSMITH_TRACING_V2", "false")


@pytest.fixture
async def desk(environment, serve, token, tmp_path, monkeypatch):
    """The review service, with the example's policies. `start` adds the other services."""
    ledger = tmp_path / "ledger.sqlite3"
    monkeypatch.setenv("HANDRAIL_CONFIG", str(EXAMPLE / "handrail.toml"))
    monkeypatch.setenv("REFUND_DESK_LEDGER", str(ledger))
    desk = Desk(environment, serve, token, ledger)
    await desk.start("review")
    return desk
