"""PostgreSQL and RabbitMQ for the session, and a fresh virtual host for each test."""

import asyncio
import contextlib
import os
import secrets
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from handrail_cli.stack import builds
from tests.harness import infra
from tests.harness.supplies import needed_by


def complete(coroutine):
    """Run it on a loop of its own, so that session fixtures belong to no test's loop."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(asyncio.run, coroutine).result()


@needed_by("postgres", "_own_postgres", "database_url", "empty_database_url")
def _postgres_build():
    _fetch_unless_in_containers(builds.POSTGRESQL)


@needed_by("rabbitmq", "_own_rabbitmq", "broker", "vhost")
def _rabbitmq_build():
    _fetch_unless_in_containers(builds.RABBITMQ)


def _fetch_unless_in_containers(spec):
    if os.environ.get("HANDRAIL_TEST_INFRA") != "containers":
        complete(builds.fetch(spec))


@contextlib.contextmanager
def _own_server(tmp_path_factory, local, container):
    with infra.folder_for_servers() as folder:
        server = _local_or_container(Path(folder), local, container)
        complete(server.__aenter__())
        try:
            yield server
        finally:
            complete(server.__aexit__())
            logs = tmp_path_factory.mktemp(local.__name__)
            for log in Path(folder).glob("*.log"):
                shutil.copy(log, logs)


def _local_or_container(folder, local, container):
    match os.environ.get("HANDRAIL_TEST_INFRA", "local"):
        case "local":
            return local(folder)
        case "containers":
            from tests.harness import containers

            return getattr(containers, container)()
        case other:
            pytest.exit(f"HANDRAIL_TEST_INFRA is {other!r}; use `local` or `containers`", 4)


@pytest.fixture(scope="session")
def _own_postgres(tmp_path_factory):
    with _own_server(tmp_path_factory, infra.LocalPostgres, "PostgresContainer") as server:
        yield server


@pytest.fixture(scope="session")
def _own_rabbitmq(tmp_path_factory):
    with _own_server(tmp_path_factory, infra.LocalRabbitMQ, "RabbitMQContainer") as server:
        yield server


@pytest.fixture(scope="session")
def postgres(request):
    if "HANDRAIL_TEST_DATABASE_URL" in os.environ:
        return infra.RunningPostgres()
    return request.getfixturevalue("_own_postgres")


@pytest.fixture(scope="session")
def rabbitmq(request):
    if "HANDRAIL_TEST_AMQP_URL" in os.environ:
        return infra.RunningRabbitMQ()
    return request.getfixturevalue("_own_rabbitmq")


@pytest.fixture
def restartable_postgres(_own_postgres):
    yield _own_postgres
    complete(_own_postgres.start())


@pytest.fixture
def restartable_rabbitmq(_own_rabbitmq):
    yield _own_rabbitmq
    complete(_own_rabbitmq.start())


def server_for(request, kind):
    """Return the test's server, and a function that makes sure that it runs."""
    if f"restartable_{kind}" in request.fixturenames:
        server = request.getfixturevalue(f"restartable_{kind}")
        return server, lambda: complete(server.start())
    return request.getfixturevalue(kind), lambda: None


def with_path(url, name):
    return urlsplit(url)._replace(path=f"/{name}").geturl()


@pytest.fixture
def broker(request):
    return server_for(request, "rabbitmq")[0]


@pytest.fixture
def vhost(request):
    server, revive = server_for(request, "rabbitmq")
    name = f"test_{secrets.token_hex(6)}"
    server.api("PUT", f"/vhosts/{name}")
    yield name
    revive()
    server.api("DELETE", f"/vhosts/{name}")


@pytest.fixture
def amqp_url(broker, vhost):
    return with_path(broker.url, vhost)


@pytest.fixture
def stream_url(broker, vhost):
    return with_path(broker.stream_url, vhost)
