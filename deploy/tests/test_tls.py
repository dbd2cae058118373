"""Addresses with TLS, against servers that have it."""

import asyncio
import contextlib
import os
import shutil
import tempfile
from pathlib import Path

import pytest
import trustme

from deploy.tests.review_loop import Deployment
from handrail import broker
from handrail.errors import Unavailable
from handrail_cli.database import migrate_all
from handrail_cli.services import SERVICES
from handrail_cli.stack.rabbitmq import RabbitMQ
from handrail_service.storage.connecting import connect
from handrail_service.storage.migrations import migrate
from tests.harness import free_port
from tests.harness.commands import environment_with
from tests.harness.forks import ForkedService
from tests.harness.infra import LocalPostgres


@pytest.fixture(scope="module")
def certificates():
    """Where PostgreSQL can read them even as `nobody`."""
    with tempfile.TemporaryDirectory() as name:
        folder, authority = Path(name), trustme.CA()
        folder.chmod(0o755)
        authority.cert_pem.write_to_path(folder / "ca.pem")
        trustme.CA().cert_pem.write_to_path(folder / "stranger.pem")
        server = authority.issue_cert("127.0.0.1")
        server.private_key_and_cert_chain_pem.write_to_path(folder / "server.pem")
        (folder / "server.pem").chmod(0o600)
        if os.geteuid() == 0:
            shutil.chown(folder / "server.pem", "nobody")
        yield folder


@pytest.fixture(scope="module")
async def tls_postgres(certificates, tmp_path_factory):
    folder, pem = tmp_path_factory.mktemp("postgres"), certificates / "server.pem"
    async with LocalPostgres(folder, ssl="on", ssl_cert_file=pem, ssl_key_file=pem) as server:
        yield server


@pytest.mark.integration
async def test_the_loop_runs_over_verified_tls_with_secrets_from_files(
    certificates, tls_postgres, keys, tmp_path
):
    authority, stranger, pem = (certificates / f"{n}.pem" for n in ("ca", "stranger", "server"))
    amqps, streams = free_port(), free_port()
    rabbitmq = RabbitMQ(
        tmp_path / "mq",
        "password",
        settings={
            "listeners.ssl.1": f"127.0.0.1:{amqps}",
            "stream.listeners.ssl.1": f"127.0.0.1:{streams}",
            "stream.advertised_tls_host": "127.0.0.1",
            "ssl_options.certfile": pem,
            "ssl_options.keyfile": pem,
        },
    )
    database = tls_postgres.url.replace("postgresql:", "postgres:") + "?sslmode=verify-full"
    amqp = rabbitmq.url.replace("amqp:", "amqps:").replace(f":{rabbitmq.port}/", f":{amqps}/")
    stream = rabbitmq.stream_url.replace("stream:", "stream+tls:")
    settings = keys | {
        "HANDRAIL_DATABASE_URL": f"{database}&sslrootcert={authority}",
        "HANDRAIL_AMQP_URL": f"{amqp}?cafile={authority}",
        "HANDRAIL_STREAM_URL": stream.replace(f":{rabbitmq.stream_port}/", f":{streams}/"),
    }
    variables = dict.fromkeys(keys) | {"SSL_CERT_FILE": authority}
    for name, value in settings.items():
        (tmp_path / name).write_text(f"{value}\n")
        variables[f"{name}_FILE"] = tmp_path / name
    ports = {name: free_port() for name in SERVICES}
    addresses = {k.url_setting: k.address("127.0.0.1", ports[n]) for n, k in SERVICES.items()}

    async with contextlib.AsyncExitStack() as stack:
        await stack.enter_async_context(rabbitmq)
        stack.push_async_callback(rabbitmq.child.kill)  # A clean stop takes seconds.
        with pytest.raises(Unavailable, match="certificate verify failed"):
            await migrate(f"{database}&sslrootcert={stranger}", "handrail_review")
        for untrusted in (amqp, f"{amqp}?cafile={stranger}"):
            with pytest.raises(Unavailable, match="certificate verify failed"):
                await broker.connect([untrusted])

        await migrate_all(settings["HANDRAIL_DATABASE_URL"])
        variables = environment_with(variables | addresses)
        services = (ForkedService(name, tmp_path, variables, port) for name, port in ports.items())
        await asyncio.gather(*map(stack.enter_async_context, services))
        await Deployment(settings | addresses).check_loop()


@pytest.mark.integration
async def test_addresses_as_hosts_print_them_get_the_tls_that_they_ask_for(
    certificates, tls_postgres, monkeypatch
):
    verifying = ["sslmode=require&channel_binding=require", "sslrootcert=system"]
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates / "ca.pem"))
    for query in [*verifying, "ssl=require&connect_timeout=10"]:
        connection = await connect(f"{tls_postgres.url}?{query}")
        assert await connection.fetchval("SELECT ssl FROM pg_stat_get_activity(pg_backend_pid())")
        await connection.close()
    monkeypatch.setenv("SSL_CERT_FILE", str(certificates / "stranger.pem"))
    for query in verifying:
        with pytest.raises(Unavailable, match=r"verify failed.*sslrootcert or channel_binding"):
            await connect(f"{tls_postgres.url}?{query}")
