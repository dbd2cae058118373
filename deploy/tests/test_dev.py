"""`handrail dev`, as a real process. test_install.py runs it on servers that it is given."""

import contextlib
import json
import os
import re
import signal
import socket
import stat

import httpx2
import psutil
import pytest
from websockets.asyncio.client import connect

from deploy.tests.forked_dev import launch_dev
from deploy.tests.processes import family, survivors
from deploy.tests.review_loop import Deployment, next_frame
from handrail.environment import read_env_file
from handrail.errors import HandrailError
from handrail_cli.dev.folder import claim, new_secrets
from handrail_cli.stack import builds
from handrail_cli.stack.child import Child
from handrail_cli.stack.postgres import Postgres
from handrail_service.storage.database import Database
from tests.harness import HANDRAIL, eventually, free_port

__all__ = ["launch_dev"]


@pytest.fixture
def folder(tmp_path):
    """Under a parent that only we may enter, as root's home is, and with an awkward name."""
    (tmp_path / "home").mkdir(mode=0o700)
    return tmp_path / "home/my stäck"


@pytest.fixture
def start(launch_dev, folder):
    async def start(**extra_env):
        dev = launch_dev("--dir", folder, "--free-ports", **extra_env)
        await eventually(lambda: "admin " in dev.log() or not dev.running, timeout=150)
        assert dev.running, dev.log()
        return dev, Deployment(read_env_file(folder / "env"))

    return start


def listening_hosts(processes):
    hosts = set()
    for process in processes:
        with contextlib.suppress(psutil.NoSuchProcess):
            hosts |= {c.laddr.ip for c in process.net_connections() if c.status == "LISTEN"}
    return hosts


async def check_that_pages_may_call(deployment):
    socket_url = f"{deployment.settings['HANDRAIL_GATEWAY_URL']}?token={deployment.token()}"
    async with connect(socket_url, origin="http://localhost:3000") as own_front_end:
        await own_front_end.send('{"method":"heartbeat"}')
        assert (await next_frame(own_front_end, "heartbeat"))["data"] == "pong"
    inbox, tools = (deployment.settings[f"HANDRAIL_{name}_URL"] for name in ("REVIEW", "TOOLS"))
    answer = httpx2.get(f"{tools}/api/tools", headers={"Origin": inbox}, verify=False)
    assert (answer.status_code, answer.headers["access-control-allow-origin"]) == (200, inbox)


async def check_that_saving_reloads(dev, deployment, config):
    async def metrics_show(line):
        async with httpx2.AsyncClient(verify=False) as http:
            url = deployment.settings["HANDRAIL_REVIEW_URL"]
            return line in (await http.get(f"{url}/metrics")).text

    policy = '[[policy]]\nname = "all"\nnodes = ["*"]\n'
    config.write_text(f"{policy}quorum = 0")
    await eventually(lambda: metrics_show("handrail_config_reload_failed 1"))
    await eventually(lambda: "stay as they were. handrail.toml: policy.0.quorum" in dev.log())
    config.write_text(policy)
    await eventually(lambda: metrics_show("handrail_reviews_outdated 1"))


@pytest.mark.timeout(400)
async def test_a_waiting_review_outlives_a_kill_a_change_of_broker_and_a_stop(
    amqp_url, start, folder, handrail, tmp_path
):
    dev, first = await start()
    await first.check_loop()
    await check_that_pages_may_call(first)
    await first.request("kept")
    assert stat.S_IMODE((folder / "env").stat().st_mode) == 0o600
    assert stat.S_IMODE(folder.parent.stat().st_mode) == 0o700
    assert listening_hosts(family(dev)) - {"::1"} == {"127.0.0.1"}

    link = re.search(r"alice +(\S+)/#token=(\S+)", dev.log())
    assert link[1] == first.settings["HANDRAIL_REVIEW_URL"]
    [waiting] = await first.call("review", "/api/review/pending", token=link[2])
    assert waiting["may_decide"]

    second_start = await handrail("dev", "--dir", folder, "--free-ports", check=False)
    assert f"already running on {folder}, as process {dev.pid}" in second_start.stderr
    assert (folder / "env").exists()

    orphans = family(dev)
    await dev.kill()
    # As from a shell that has read the `env` file.
    dev, second = await start(**first.settings | {"HANDRAIL_AMQP_URL": amqp_url})
    assert not survivors(orphans)
    assert second.settings["HANDRAIL_PUBLIC_URL"] == second.settings["HANDRAIL_REVIEW_URL"]
    assert "HANDRAIL_STREAM_URL" not in second.settings
    for kept in ("JWT_SECRET", "SERVICE_KEY", "AUDIT_KEY", "SESSION_SECRET", "DATABASE_URL"):
        assert second.settings[f"HANDRAIL_{kept}"] == first.settings[f"HANDRAIL_{kept}"]
    assert [review["node_exec_id"] for review in await second.pending()] == ["kept"]
    await second.check_loop()
    await check_that_saving_reloads(dev, second, tmp_path / "handrail.toml")

    children = family(dev)
    os.kill(dev.pid, signal.SIGINT)
    assert await dev.wait() == 0
    assert not (folder / "env").exists()
    await eventually(lambda: not survivors(children))
    with claim(folder) as stopped:
        async with Postgres(folder / "postgres", stopped.state.server_password) as postgres:
            with contextlib.closing(Database(postgres.url, 1)) as database:
                waiting = (
                    "SELECT node_exec_id FROM handrail_review.reviews WHERE status = 'WAITING'"
                )
                assert await database.value(waiting) == "kept"


async def test_a_signal_during_start_up_leaves_nothing_running(launch, folder):
    dev = await launch(*HANDRAIL, "dev", "--dir", folder, "--free-ports")
    await eventually((folder / "rabbitmq/rabbitmq.pid").exists, timeout=150)
    children = family(dev)
    assert await dev.stop() == 0
    await eventually(lambda: not survivors(children))


async def test_a_busy_port_is_named(handrail):
    with contextlib.ExitStack() as stack:
        with contextlib.suppress(OSError):  # `make dev` may hold it already.
            stack.enter_context(socket.create_server(("127.0.0.1", 8001)))
        result = await handrail("dev", check=False)
    assert result.returncode == 1
    assert "Port 8001, for the gateway service, is in use" in result.stderr
    assert "--free-ports" in result.stderr


async def test_a_given_server_that_is_down_is_named_without_its_password(handrail):
    url = f"amqp://me:hunter2@127.0.0.1:{free_port()}/"
    result = await handrail("dev", "--free-ports", check=False, HANDRAIL_AMQP_URL=url)
    assert "Correct HANDRAIL_AMQP_URL, or unset it" in result.stderr
    assert "hunter2" not in result.stderr


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("state.json", json.dumps({"format": 2}), "has format 2"),
        ("state.json", "{", "is damaged"),
        ("env", "MINE=1", "did not make it"),
    ],
)
def test_a_folder_that_it_cannot_read_is_left_alone(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(HandrailError, match=message), claim(tmp_path):
        pass
    assert (tmp_path / name).read_text() == text


def test_a_folder_keeps_its_secrets_gains_new_ones_and_drops_a_setting_that_has_gone(tmp_path):
    secrets = new_secrets()
    del secrets["HANDRAIL_CONNECTIONS_KEY"]
    stored = secrets | {"HANDRAIL_AUDIT_ERASABLE": "true"}
    state = {"format": 1, "server_password": "p", "secrets": stored}
    (tmp_path / "state.json").write_text(json.dumps(state))
    with claim(tmp_path) as folder:
        assert folder.state.secrets.pop("HANDRAIL_CONNECTIONS_KEY")
        assert folder.state.secrets == secrets


async def test_a_process_that_reuses_a_leftovers_id_is_spared(launch, tmp_path):
    stranger = await launch("sleep", "60")
    (tmp_path / "review.pid").write_text(f"{stranger.pid} 1.00")
    await Child("review", tmp_path).stop_leftover()
    assert stranger.running


@pytest.mark.integration
async def test_a_platform_without_a_build_is_told_what_to_do():
    with pytest.raises(HandrailError, match=r"no build of postgresql 1\.\* for .*compose\.yaml"):
        await builds.fetch("postgresql 1.*")


async def test_a_cache_with_a_space_is_refused_before_any_download(tmp_path, monkeypatch):
    monkeypatch.setenv("HANDRAIL_CACHE_DIR", str(tmp_path / "my cache"))
    with pytest.raises(HandrailError, match=r"space in its path.*HANDRAIL_CACHE_DIR"):
        await builds.fetch(builds.RABBITMQ)
    assert not (tmp_path / "my cache").exists()
