"""The backup and restore of docs/deploying.md, onto a PostgreSQL that is new."""

import asyncio
import json

from deploy.tests.review_loop import Deployment
from handrail_cli.stack import builds
from tests.harness import eventually
from tests.harness.infra import LocalPostgres

TOOLS = '''
from pathlib import Path

from handrail.tools import tool


@tool(requires_review=True)
def refund(amount: int) -> str:
    """Give money back."""
    with Path(__file__).with_name("ledger").open("a") as ledger:
        print(amount, file=ledger)
    return "done"
'''


async def test_a_restore_keeps_reviews_and_evidence_and_repeats_no_call(
    environment, spawn, run, handrail, tmp_path, monkeypatch
):
    (tmp_path / "shop.py").write_text(TOOLS)
    (tmp_path / "handrail.toml").write_text('tools = ["shop.py"]')
    monkeypatch.setenv("HANDRAIL_AUDIT_KEY", (await handrail("audit", "new-key")).stdout.strip())
    programs = await builds.fetch(builds.POSTGRESQL) / "bin"
    deployment = Deployment(environment)

    async def refund():
        call = {
            "session_id": "s",
            "tool_call_id": "1",
            "name": "refund",
            "arguments": {"amount": 5},
        }
        result = await deployment.call("tools", "/api/tools/call", call, deployment.token())
        return json.loads(result["output"])

    async def waiting():
        return {review["node_exec_id"] for review in await deployment.pending()}

    services = await asyncio.gather(spawn("review"), spawn("tools"))
    await deployment.request("decided")
    await deployment.approve("decided", reviewed_data={"to": "nul \x00", "n": 2**70})
    await deployment.request("waiting")
    operation = (await refund())["operation_id"]

    async def both_wait():
        return await waiting() == {"waiting", operation}

    await eventually(both_wait)
    url = environment["HANDRAIL_DATABASE_URL"]
    await run(programs / "pg_dump", "--format=custom", "--file=handrail.dump", url)

    await deployment.approve(operation)
    await deployment.call("tools", f"/api/tools/operations/{operation}?wait=50")
    await asyncio.gather(*(service.kill() for service in services))

    async with LocalPostgres(tmp_path / "new") as new:
        options = ["--no-owner", "--single-transaction", f"--dbname={new.url}"]
        await run(programs / "pg_restore", *options, "handrail.dump")
        marked = await handrail("migrate", "--after-restore", HANDRAIL_DATABASE_URL=new.url)
        assert marked.stdout.endswith("to settle: 1\n")
        services = await asyncio.gather(
            *(spawn(name, HANDRAIL_DATABASE_URL=new.url) for name in ("review", "tools"))
        )

        decision = (await deployment.request("decided"))["decision"]
        assert decision["review_result"]["data"] == {"to": "nul \x00", "n": 2**70}
        assert (await refund())["type"] == "outcome_unknown"
        assert await waiting() == {"waiting", operation}
        await deployment.approve(operation)
        await deployment.approve("waiting")
        assert (await refund())["type"] == "outcome_unknown"

        await handrail("audit", "export", "-o", "audit.jsonl", HANDRAIL_USER="auditor")
        key = (await handrail("audit", "public-key")).stdout.strip()
        await handrail("audit", "verify", "audit.jsonl", f"--public-key={key}")
        exported = (tmp_path / "audit.jsonl").read_text()
        assert all(f'"{name}"' in exported for name in ("decided", "waiting", operation))
        await asyncio.gather(*(service.terminate() for service in services))
    assert (tmp_path / "ledger").read_text() == "5\n"
