"""compose.yaml without Docker: its commands, settings and proxy, as local processes."""

import json
import re
import sys
from functools import partial
from urllib.parse import quote, urlsplit

import httpx2
import pytest
from websockets.asyncio.client import connect

from deploy.tests.logins import on_shared_broker, on_shared_database
from deploy.tests.review_loop import Deployment, next_frame
from handrail_cli.services import SERVICES
from handrail_cli.stack.builds import fetch
from handrail_cli.stack.ports import is_listening
from handrail_review.settings import ReviewSettings
from handrail_tools.settings import ToolsSettings
from tests.harness import HANDRAIL, ROOT, eventually, free_port
from tests.harness.manual import text_of


async def test_it_has_no_secret_of_its_own(compose_config, run, tmp_path):
    refused = await compose_config(check=False)
    assert refused.returncode != 0
    assert "run deploy/new-secrets.sh" in refused.stderr

    await run("./new-secrets.sh")
    made = (tmp_path / ".env").read_text()
    assert (tmp_path / ".env").stat().st_mode & 0o077 == 0
    # An older file lacks some, and one who uses an identity provider has no JWT secret.
    kept = re.sub(r".*(_TOOLS_|_JWT_).*\n", "", made).strip()
    (tmp_path / ".env").write_text(kept)
    assert "run deploy/new-secrets.sh" in (await compose_config(check=False)).stderr
    await run("./new-secrets.sh")
    added = (tmp_path / ".env").read_text().removeprefix(f"{kept}\n")
    assert re.findall(r"(\w+)=", added) == ["POSTGRES_TOOLS_PASSWORD", "RABBITMQ_TOOLS_PASSWORD"]

    services = (await compose_config()).json()["services"]
    assert [name for name, service in services.items() if "healthcheck" not in service] == [
        "migrate"
    ]
    assert {port["host_ip"] for s in services.values() for port in s.get("ports", ())} == {
        "127.0.0.1"
    }


async def test_personal_keys_are_off_unless_a_file_turns_them_on(compose_config, run, tmp_path):
    async def nodes():
        review = (await compose_config()).json()["services"]["review"]
        return review["environment"].get("HANDRAIL_PERSONAL_KEY_NODES")

    await run("./new-secrets.sh")
    assert not await nodes()
    with (tmp_path / ".env").open("a") as file:
        print("HANDRAIL_PERSONAL_KEY_NODES=codex.*", file=file)
    assert await nodes() == "codex.*"


@pytest.mark.parametrize("file", [".env", "settings.env"])
async def test_the_public_address_may_be_in_either_file(file, compose_config, run, tmp_path):
    await run("./new-secrets.sh")
    with (tmp_path / file).open("a") as settings:
        settings.write("HANDRAIL_PUBLIC_URL=https://example.org/\n")
    services = (await compose_config()).json()["services"]
    review, tools = (services[name]["environment"] for name in ("review", "tools"))
    assert ReviewSettings.from_environment(review).public_url == "https://example.org/"
    assert ToolsSettings.from_environment(tools).mcp_url == "https://example.org/mcp"


async def test_the_manual_names_each_setting_that_compose_overrides(compose_config, run):
    await run("./new-secrets.sh")
    services = (await compose_config()).json()["services"]
    fixed = {name for each in SERVICES for name in services[each]["environment"]}
    manual = text_of("deploying.md").partition("## Without compose")[0]
    assert [name for name in fixed if f"`{name}`" not in manual] == []


async def check_large_and_odd_requests(deployment):
    """Whatever a service takes when it is asked directly, it takes through the proxy."""
    token = deployment.token(groups=[f"{number:036}" for number in range(400)], admin=True)
    assert len(token) > 16_000
    signed = {"Authorization": f"Bearer {token}"}
    socket = deployment.settings["HANDRAIL_GATEWAY_URL"]
    async with connect(f"{socket}?token={token}") as ws:
        await ws.send(json.dumps({"method": "heartbeat", "data": "ping"}))
        await next_frame(ws, "heartbeat")
    for path in ("/api/tools", "/api/keys", "/api/stops"):
        await deployment.call("review", path, token=token)

    public = deployment.settings["HANDRAIL_REVIEW_URL"]
    async with httpx2.AsyncClient(base_url=public, headers=signed) as client:
        for odd in ("a/b", "a//b", "a/../b", "a%2Fb ?#é"):
            await deployment.request(odd)
            found = await client.get(f"/api/review/items/{quote(odd, safe='')}")
            assert found.json()["node_exec_id"] == odd
        missing = await client.get("/api/tools/operations/a%2F..%2F..%2Fcall")
        assert (missing.status_code, missing.json()["code"]) == (404, "not_found")
        assert (await client.get("/api/review/restrictions")).status_code == 403
        for spelling in ("/%6detrics", "/a/%2E%2E/metrics"):
            assert (await client.get(spelling)).status_code == 404
        # Above nginx's own limit on a body, so the answer must be the service's.
        large = await client.post("/api/review/action", content=b" " * 2 * 1024**2 + b"{}")
        assert (large.status_code, large.json()["detail"][0]["loc"]) == (422, ["body", "reviews"])


@pytest.mark.parametrize("prefix", ["", "/apps/handrail"])
async def test_the_loop_runs_behind_the_proxy(
    prefix,
    page,
    compose_config,
    empty_database_url,
    broker,
    vhost,
    run,
    launch,
    handrail,
    tmp_path,
):
    await run("./new-secrets.sh")
    ports = {inner: free_port() for inner in ("8001", "8006", "8007", "8080")}
    config = await compose_config(HANDRAIL_ROOT_PATH=prefix, HANDRAIL_PORT=ports["8080"])

    def on_this_machine(text):
        """Only addresses and paths change."""
        for pattern, local in {
            r"/etc/handrail/": f"{tmp_path}/config/",
            r"0\.0\.0\.0|(gateway|review|tools)(?=:800)": "127.0.0.1",
            r"listen ": "listen 127.0.0.1:",
        }.items():
            text = re.sub(pattern, local, text)
        return re.sub(r"""(?<=[:"])(800[167]|8080)\b""", lambda m: str(ports[m[0]]), text)

    printed = on_shared_broker(on_shared_database(config.stdout, empty_database_url), broker, vhost)
    services = json.loads(on_this_machine(printed))["services"]
    await handrail(*services["migrate"]["command"], **services["migrate"]["environment"])
    running = {
        name: await launch(*HANDRAIL, *services[name]["command"], **services[name]["environment"])
        for name in ("gateway", "review", "tools")
    }
    for name in running:
        _, python, *arguments = services[name]["healthcheck"]["test"]
        assert python == "python"
        await eventually(partial(is_listening, urlsplit(arguments[-1]).port))

        async def healthy(arguments=arguments):
            return (await run(sys.executable, *arguments, check=False)).returncode == 0

        await eventually(healthy)

    site = (ROOT / "deploy/nginx.conf.template").read_text()
    site = site.replace(
        "${HANDRAIL_ROOT_PATH}", services["proxy"]["environment"]["HANDRAIL_ROOT_PATH"]
    )
    (tmp_path / "default.conf").write_text(on_this_machine(site))
    main = (ROOT / "deploy/nginx.conf").read_text()
    (tmp_path / "nginx.conf").write_text(re.sub("/tmp/|/etc/nginx/conf.d/", "", main))
    # Under root, nginx would look for a group `nobody`, which not every system has.
    alone = "daemon off; master_process off; user root;"
    program = await fetch("nginx 1.30.*") / "sbin/nginx"
    nginx = await launch(program, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr", "-g", alone)
    await eventually(lambda: is_listening(ports["8080"]) or not nginx.running)

    public = f"http://127.0.0.1:{ports['8080']}{prefix}"
    announced = f"http://localhost:{ports['8080']}{prefix}"
    deployment = Deployment(
        services["review"]["environment"]
        | {"HANDRAIL_REVIEW_URL": public, "HANDRAIL_TOOLS_URL": public}
        | {"HANDRAIL_GATEWAY_URL": public.replace("http", "ws") + "/ws"}
    )
    await deployment.check_loop()
    if not prefix:
        for name in running:
            await handrail("doctor", name, **services[name]["environment"])

    async with page.expect_websocket() as opened:
        await page.goto(f"{announced}/#token={deployment.token(for_reviews=True)}")
    assert (await opened.value).url == announced.replace("http", "ws") + "/ws"
    await deployment.request("seen-live")
    await page.get_by_text("everyone").first.wait_for()
    await page.close()
    for origin, status in ((announced, 200), (public, 200), ("http://other.example", 403)):
        async with httpx2.AsyncClient(headers={"Origin": origin.removesuffix(prefix)}) as browser:
            assert (await browser.get(f"{public}/api/tools")).status_code == status
    await check_large_and_odd_requests(deployment)

    async with httpx2.AsyncClient(base_url=public) as client:
        assert (await client.get(services["proxy"]["healthcheck"]["test"][-1])).status_code == 200
        assert "javascript" in (await client.get("/handrail.js")).headers["content-type"]
        assert "/api/review/action" in (await client.get("/openapi.json")).json()["paths"]
        assert "/api/tools/call" in (await client.get("/tools/openapi.json")).json()["paths"]
        assert "asyncapi" in (await client.get("/asyncapi.json")).json()
        challenge = (await client.post("/mcp", headers={"Authorization": "Bearer no"})).headers
        metadata = re.search('resource_metadata="(.+?)"', challenge["www-authenticate"])[1]
        assert (await client.get(metadata)).json()["resource"] == f"{announced}/mcp"
        assert "/api/tools/call" in (await client.get("/tools/docs")).text
        assert (await client.get("/metrics")).status_code == 404

        await running["gateway"].kill()
        down = await client.get("/ws", params={"token": deployment.token()})
        assert (down.status_code, down.json()["code"]) == (503, "unavailable")
    doctor = await handrail("doctor", "gateway", check=False, **deployment.settings)
    assert re.findall(r"^problem +(\w+)", doctor.stdout, re.MULTILINE) == ["gateway"]
    await eventually(lambda: f"GET {prefix}/ws 503" in nginx.log())
    assert "token=" not in nginx.log()
