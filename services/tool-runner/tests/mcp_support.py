"""A tool runner and a review service on the test's loop, and clients of them."""

import json
import os
from contextlib import asynccontextmanager
from pathlib import Path

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from handrail.review import ReviewClient
from handrail_review.app import create_app as create_review_app
from handrail_review.settings import ReviewSettings
from handrail_tools.app import create_app
from handrail_tools.settings import ToolsSettings
from tests.harness import eventually

HERE = Path(__file__).parent
SHOP = f"tools = [{json.dumps(str(HERE / 'mcp_shop_tools.py'))}]\n"
REVISIONS = ["legacy", "2026-07-28"]


async def start_reviews(serve):
    url = os.environ["HANDRAIL_REVIEW_URL"]
    if url not in serve.running:
        await serve(create_review_app(ReviewSettings.from_environment()), at=url)


async def start_runner(serve, config=SHOP, at=None, **settings):
    """The runner's URL. `settings` are HANDRAIL_* variables, in lower case and without that."""
    Path("handrail.toml").write_text(config)
    await start_reviews(serve)
    variables = {f"HANDRAIL_{name.upper()}": str(value) for name, value in settings.items()}
    settings = ToolsSettings.from_environment({**os.environ, **variables})
    return await serve(create_app(settings), at=at, root_path=settings.root_path)


def bearer(token):
    return {"Authorization": f"Bearer {token}"} if token else {}


@asynccontextmanager
async def mcp_client(url, token=None, mode="auto"):
    async with (
        httpx2.AsyncClient(headers=bearer(token), timeout=60) as http,
        Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=mode) as client,
    ):
        yield client


def output_of(result):
    """The output object of an MCP result, or of a REST one."""
    return json.loads(result.content[0].text if hasattr(result, "content") else result.output)


async def waiting_reviews(token, count=1):
    async with ReviewClient(token=token) as reviews:

        async def enough():
            pending = await reviews.pending()
            return len(pending) >= count and pending

        return await eventually(enough)


async def decide(token, review_id, approved=True, **more):
    item = {"node_exec_id": review_id, "approved": approved, **more}
    async with httpx2.AsyncClient(base_url=os.environ["HANDRAIL_REVIEW_URL"]) as http:
        answer = await http.post(
            "/api/review/action", json={"reviews": [item]}, headers=bearer(token)
        )
    assert answer.status_code == 200, answer.text


async def decide_next(token, approved=True, **more):
    [review] = await waiting_reviews(token)
    await decide(token, review.node_exec_id, approved, **more)
    return review


def lines_in(name):
    return Path(name).read_text().split() if Path(name).exists() else []
