"""schemathesis against both OpenAPI documents. FUZZ_EXAMPLES=200 makes a longer run.

The longer run also walks every boundary that the documents declare.
"""

import asyncio
import os
import re
import sys
from pathlib import Path

import httpx2
import pytest

from handrail.models import ReviewRequest
from handrail.review import ReviewClient
from handrail.tools import ToolsClient
from tests.harness import ROOT

SCHEMATHESIS = Path(sys.executable).with_name("schemathesis")
EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", 8))
PHASES = "coverage,fuzzing" if "FUZZ_EXAMPLES" in os.environ else "fuzzing"
CHECKS = "not_a_server_error,status_code_conformance,response_schema_conformance,ignored_auth"
# A wait is meant to hold the answer, which here would look like a hang.
NO_WAITING = '[parameters]\n"query.wait" = 0\n'


async def open_to(credential, url):
    """The operations that let this caller in. test_boundary.py checks whom the others refuse."""
    headers = {"Authorization": f"Bearer {credential}"}
    async with httpx2.AsyncClient(base_url=url, headers=headers, trust_env=False) as http:
        return [
            f"{method.upper()} {path}"
            for path, methods in (await http.get("/openapi.json")).json()["paths"].items()
            for method in methods
            if (await http.request(method, re.sub(r"\{\w+\}", "x", path))).status_code != 403
        ]


async def fuzz(run, url, credential, stored_ids):
    """Paths name stored things where `stored_ids` has one, to get past the 404."""
    config = Path(f"fuzz-{credential[-8:]}.toml")
    config.write_text(NO_WAITING + "".join(f'"path.{k}" = "{v}"\n' for k, v in stored_ids.items()))
    operations = await open_to(credential, url)
    assert len(operations) > 3
    result = await run(
        *(SCHEMATHESIS, "--config-file", config, "run", f"{url}/openapi.json"),
        *("--header", f"Authorization: Bearer {credential}", "--checks", CHECKS),
        *("--phases", PHASES, "--max-examples", str(EXAMPLES), "--seed", "1"),
        *("--generation-database", "none", "--suppress-health-check", "all"),
        *("--request-timeout", "30", "--warnings", "off"),
        *(f"--include-name={operation}" for operation in operations),
        check=False,
        # Where Hypothesis keeps its tables of Unicode, which take seconds to build.
        HYPOTHESIS_STORAGE_DIRECTORY=ROOT / ".hypothesis",
    )
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.timeout(180 + 10 * EXAMPLES)
@pytest.mark.parametrize("name", ["review", "tools"])
async def test_no_request_crashes_a_service_or_leaves_its_document(
    name, spawn, run, token, environment
):
    config = ROOT / "deploy/handrail_cli/demo/handrail.toml"
    review, tools = await asyncio.gather(spawn("review", config), spawn("tools", config))
    ids = {"node_id": "n", "node_exec_id": "r1", "graph_exec_id": "run", "graph_id": "g"}
    async with ReviewClient() as reviews, ToolsClient(token=token(for_tools=True)) as calls:
        await reviews.request(ReviewRequest(user_id="alice", input_data={}, **ids))
        await calls.call(
            "demo_refund", {"order": "A", "amount": 9}, session_id="s", tool_call_id="c"
        )
        (operation,) = (await calls.operations()).items
    stored = {"node_exec_id": "r1", "graph_exec_id": "run", "operation_id": operation.operation_id}

    service = {"review": review, "tools": tools}[name]
    await fuzz(run, service.url, token(admin=True), {})
    await fuzz(run, service.url, environment["HANDRAIL_SERVICE_KEY"], stored)
    assert "crashed" not in service.log()
