import httpx2
import pytest

# This compiles the hook. One that wrote its own bytecode would not trust its standard output.
import handrail.hook.main  # noqa: F401
from handrail_cli.dev.settings import CODING_AGENTS_NODES
from handrail_review.app import create_app
from handrail_review.settings import ReviewSettings
from tests.hook.laptop import POLICIES, Laptop


@pytest.fixture
def policies():
    return POLICIES


@pytest.fixture
async def laptop(environment, serve, token, policies, monkeypatch):
    """The review service with the starting policies, and a key of Alice's in the environment."""
    monkeypatch.setenv("HANDRAIL_CONFIG", str(policies))
    monkeypatch.setenv("HANDRAIL_PERSONAL_KEY_NODES", CODING_AGENTS_NODES)
    app = create_app(ReviewSettings.from_environment())
    url = await serve(app, at=environment["HANDRAIL_REVIEW_URL"])
    alice = {"Authorization": f"Bearer {token()}"}
    async with httpx2.AsyncClient(base_url=url, headers=alice, trust_env=False) as http:
        laptop = Laptop(url, http)
        made = await laptop.post("/api/keys", agent="laptop", personal=True)
        monkeypatch.setenv("HANDRAIL_KEY", made["key"])
        yield laptop
