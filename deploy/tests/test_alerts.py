"""alerts.yaml, in a real Prometheus that scrapes the real services."""

import asyncio
import json
import re
from urllib.parse import urlsplit

import httpx2

from handrail_cli.services import SERVICES
from handrail_cli.stack.builds import fetch
from handrail_cli.stack.ports import is_listening
from tests.harness import ROOT, eventually, free_port
from tests.harness.manual import examples_in

RULES = ROOT / "deploy/alerts.yaml"


async def test_every_rule_reads_a_real_metric_and_an_outage_raises_alerts(
    environment, spawn, launch, handrail, tmp_path
):
    addresses = (environment[kind.url_setting] for kind in SERVICES.values())
    targets = [urlsplit(address).netloc for address in addresses]
    config = {
        "global": {"scrape_interval": "500ms", "evaluation_interval": "250ms"},
        "rule_files": [str(RULES)],
        "scrape_configs": [{"job_name": "handrail", "static_configs": [{"targets": targets}]}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps(config))
    port = free_port()
    program = await fetch("prometheus 2.34.*") / "bin/prometheus"
    prometheus = await launch(program, f"--web.listen-address=127.0.0.1:{port}")
    # Meanwhile, as Prometheus waits five seconds before it first scrapes.
    (tmp_path / "shop_tools.py").write_text(examples_in("how-to/tools.md", "python")[0])
    absent = f"http://127.0.0.1:{free_port()}"
    absent_server = f'tools = ["shop_tools.py"]\n[mcp.absent]\nurl = "{absent}/mcp"'
    absent_slack = f'[slack]\nbot_token = "xoxb-1"\napp_token = "xapp-1"\napi_url = "{absent}"'
    services = await asyncio.gather(
        spawn("gateway"), spawn("review", absent_slack), spawn("tools", absent_server)
    )
    await eventually(lambda: is_listening(port) or not prometheus.running)

    async with httpx2.AsyncClient(base_url=f"http://127.0.0.1:{port}/api/v1") as client:
        await client.get(f"{services[1].url}/api/review/pending")

        async def ask(path, **query):
            response = await client.get(path, params=query)
            assert response.status_code == 200, response.text
            return response.json()["data"]

        async def evaluated_rules():
            rules = [rule for group in (await ask("/rules"))["groups"] for rule in group["rules"]]
            assert {rule["health"] for rule in rules} == {"ok"}
            return rules

        queries = " ".join(rule["query"] for rule in await eventually(evaluated_rules))
        # No request has failed, so that one selector rightly finds nothing.
        selectors = set(re.findall(r"handrail_\w+(?:\{(?!status=~)[^}]*\})?", queries))
        assert len(selectors) > 10

        async def all_have_series():
            assert [s for s in selectors if not await ask("/series", **{"match[]": s})] == []
            return True

        await eventually(all_have_series)

        async def raised():
            names = {alert["labels"]["alertname"] for alert in (await ask("/alerts"))["alerts"]}
            assert names == {
                "HandrailReplicaDown",
                "HandrailMcpServerDown",
                "HandrailAuditUnsigned",
                "HandrailSlackDisconnected",
            }
            return True

        await services[0].kill()
        await eventually(raised)

        async def is_raised(name):
            return name in {
                each["labels"]["alertname"] for each in (await ask("/alerts"))["alerts"]
            }

        await handrail("stops", "create", "--all", "-m", "Why not", "--user", "root", "--admin")
        await eventually(lambda: is_raised("HandrailStopForgotten"))
        await services[1].kill()
        await eventually(lambda: is_raised("HandrailToolRunnerMissesStops"))
