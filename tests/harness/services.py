"""Settings, tokens, and the services themselves: on the test's loop, or as real processes."""

import asyncio
import contextlib
import time
from types import SimpleNamespace
from urllib.parse import urlsplit

import jwt
import pytest
import uvicorn.server

from handrail_cli.services import SERVICES
from handrail_cli.stack.ports import HOST, free_port, is_free
from handrail_service.process.server import Server
from tests.harness.commands import environment_with, stop_and_show
from tests.harness.forks import ForkedService

JWT_SECRET = "a-secret-that-signs-the-tokens-of-tests"
SERVICE_KEY = "a-key-that-services-present-in-tests"


def _export(monkeypatch, variables):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    return variables


@pytest.fixture
def keys(monkeypatch):
    variables = {"HANDRAIL_JWT_SECRET": JWT_SECRET, "HANDRAIL_SERVICE_KEY": SERVICE_KEY}
    return _export(monkeypatch, variables | {"HANDRAIL_AUDITOR_ROLE": "auditor"})


@pytest.fixture
def environment(monkeypatch, keys, database_url, amqp_url, stream_url, _shared_checkers):
    variables = {kind.url_setting: kind.address(HOST, free_port()) for kind in SERVICES.values()}
    variables |= {
        # A port on which nothing listens, so that no test reaches the default one.
        "HANDRAIL_TOOLS_INTERNAL_URL": f"http://{HOST}:{free_port()}",
        "HANDRAIL_DATABASE_URL": database_url,
        "HANDRAIL_AMQP_URL": amqp_url,
        "HANDRAIL_STREAM_URL": stream_url,
    }
    return _export(monkeypatch, keys | variables)


@pytest.fixture(scope="session")
def token():
    def token(user="alice", groups=(), admin=False, auditor=False, for_tools=False, **claims):
        claims = {
            "sub": user,
            "aud": "authenticated" if for_tools else "handrail-review",
            "exp": int(time.time()) + 3600,
            "groups": groups or None,
            "role": "admin" if admin else "auditor" if auditor else None,
            **claims,
        }
        return jwt.encode({k: v for k, v in claims.items() if v is not None}, JWT_SECRET)

    return token


class _PromptServer(Server):
    """Is told when to stop, where uvicorn looks ten times a second."""

    capture_signals = contextlib.nullcontext

    def __init__(self, *arguments, **options):
        super().__init__(*arguments, **options)
        self.has_begun, self.must_stop = asyncio.Event(), asyncio.Event()

    async def run_to_the_end(self):
        try:
            # uvicorn exits when an app cannot start, which would end the whole run.
            with contextlib.suppress(SystemExit):
                await self.serve()
        finally:
            self.has_begun.set()

    async def main_loop(self):
        self.has_begun.set()
        while not (self.must_stop.is_set() or await self.on_tick(0)):
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(1):
                    await self.must_stop.wait()


def pytest_configure():
    # A server that stops sleeps for a tenth of a second, up to three times, and tests stop 2,000.
    hurried = {"sleep": lambda seconds: asyncio.sleep(seconds / 20)}
    uvicorn.server.asyncio = SimpleNamespace(**vars(asyncio) | hurried)


class _InProcess:
    def __init__(self):
        self.running = {}

    async def __call__(self, app, at=None, **uvicorn_options):
        port = urlsplit(at).port if at else free_port()
        server = _PromptServer(app, HOST, port, **uvicorn_options)
        task = asyncio.create_task(server.run_to_the_end())
        await asyncio.wait_for(server.has_begun.wait(), 60)
        if task.done():
            await task
            raise RuntimeError("The app did not start; see the captured log")
        url = f"http://{HOST}:{port}"
        self.running[url] = server, task
        return url

    async def stop(self, url):
        server, task = self.running.pop(url)
        server.must_stop.set()
        await asyncio.wait_for(task, 60)


@pytest.fixture
def _servers_first(request):
    """Set the servers' fixtures up first, so that they are torn down after the services."""
    for name in ("database_url", "empty_database_url", "vhost", "proxy"):
        if name in request.fixturenames:
            request.getfixturevalue(name)


@pytest.fixture
async def serve(_servers_first):
    apps = _InProcess()
    yield apps
    for url in reversed(list(apps.running)):
        await apps.stop(url)


class Process(ForkedService):
    @property
    def pid(self):
        return self.child.pid

    def log(self):
        return self.child.log()

    async def kill(self):
        return await self.child.kill()

    async def terminate(self):
        return await self.stop()


@pytest.fixture
async def spawn(environment, _servers_first, tmp_path, tmp_path_factory):
    processes = []

    async def spawn(name, config=None, ready=True, **extra_env):
        if isinstance(config, str):
            text, config = config, tmp_path / f"handrail-{len(processes)}.toml"
            config.write_text(text)
        if config:
            extra_env["HANDRAIL_CONFIG"] = config
        port = urlsplit(environment[SERVICES[name].url_setting]).port
        if not is_free(port) or any(p.port == port and p.child.running for p in processes):
            port = None
        variables = environment_with(environment | extra_env)
        process = Process(name, tmp_path_factory.mktemp(name), variables, port)
        processes.append(process)
        await process.start("/readyz" if ready else "/healthz")
        return process

    yield spawn
    await stop_and_show([process.child for process in processes])
