"""In compose, each service has only its own secrets, database role and broker user."""

import json

import aio_pika
import asyncpg
import pytest
from aiormq.exceptions import ChannelAccessRefused

from deploy.tests.logins import file_in, on_shared_database
from handrail import broker
from handrail_cli.dev.folder import new_secrets
from handrail_cli.dev.settings import for_service
from handrail_service.continuity.witness import open_witness
from handrail_service.stream.log import MARKERS_EXCHANGE, Broker
from handrail_service.stream.markers import Marker
from tests.harness import eventually
from tests.harness.infra import LocalRabbitMQ

SIGNING_IN = {"HANDRAIL_JWT_SECRET"}
OWN_SECRETS = {
    "gateway": SIGNING_IN,
    "review": SIGNING_IN
    | {"HANDRAIL_SERVICE_KEY", "HANDRAIL_AUDIT_KEY", "HANDRAIL_SESSION_SECRET"},
    "tools": SIGNING_IN | {"HANDRAIL_SERVICE_KEY", "HANDRAIL_CONNECTIONS_KEY"},
}


@pytest.fixture
async def printed(compose_config, run):
    await run("./new-secrets.sh")
    return (await compose_config()).stdout


def test_in_compose_each_service_has_only_its_own_secrets(printed, tmp_path):
    made = dict(line.split("=", 1) for line in (tmp_path / ".env").read_text().splitlines())
    services = json.loads(printed)["services"]
    for name, own in OWN_SECRETS.items():
        servers = ["RABBITMQ"] if name == "gateway" else ["RABBITMQ", "POSTGRES"]
        own = own | {f"{server}_{name.upper()}_PASSWORD" for server in servers}
        assert {each for each in made if made[each] in json.dumps(services[name])} == own


def test_in_handrail_dev_each_service_has_only_its_own_secrets():
    made = new_secrets()
    variables = made | {"HANDRAIL_DATABASE_URL": "postgres://", "HANDRAIL_TOOLS_URL": "http://"}
    for name, own in OWN_SECRETS.items():
        given = for_service(name, variables)
        assert {each for each in made if given[each]} == own
        assert bool(given["HANDRAIL_DATABASE_URL"]) == (name != "gateway")


async def test_a_role_can_use_its_own_rows_and_nothing_else(printed, database_url, handrail):
    """The database is migrated and owned by one role already, as an existing volume's is."""
    services = json.loads(on_shared_database(printed, database_url))["services"]
    migrating = services["migrate"]["environment"]
    await handrail("migrate", **migrating)
    await handrail("migrate", "--after-restore", **migrating)
    owner = await asyncpg.connect(database_url)
    await owner.execute("CREATE TABLE handrail_tools.later (id serial)")
    await owner.close()

    async def may(service, statement):
        url = services[service]["environment"]["HANDRAIL_DATABASE_URL"]
        connection = await asyncpg.connect(url)
        try:
            return bool(await connection.execute(statement))
        except asyncpg.InsufficientPrivilegeError:
            return False
        finally:
            await connection.close()

    for statement, who in {
        "SELECT * FROM handrail_review.reviews": ["review"],
        "UPDATE handrail_review.reviews SET status = 'APPROVED'": ["review"],
        "SELECT * FROM handrail_review.audit_records": ["review"],
        "DELETE FROM handrail_tools.operations": ["tools"],
        "INSERT INTO handrail_tools.later DEFAULT VALUES": ["tools"],
        "ALTER TABLE handrail_review.audit_records DISABLE TRIGGER USER": [],
        "CREATE TABLE public.mine ()": [],
        "SELECT * FROM pg_authid": [],
    }.items():
        assert [name for name in ("review", "tools") if await may(name, statement)] == who, (
            statement
        )

    for login, cause in {"handrail:new": "owns every table", "nobody": "does not exist"}.items():
        given = migrating | {"HANDRAIL_TOOLS_DATABASE_USER": login}
        assert cause in (await handrail("migrate", check=False, **given)).stderr


async def test_an_existing_broker_gains_users_who_can_use_only_what_is_theirs(printed, tmp_path):
    config = json.loads(printed)
    users = tmp_path / "users.json"
    users.write_text(file_in(config, "rabbitmq-users"))
    password = json.loads(users.read_text())["users"][0]["password"]

    async with LocalRabbitMQ(tmp_path / "rabbitmq", password) as server:
        publisher = broker.Publisher([server.url])
        await publisher.publish_resume("shop", b"{}")
        await publisher.close()
        await server.stop()
        lines = file_in(config, "rabbitmq-settings").replace("/etc/rabbitmq", str(tmp_path))
        server.settings |= dict(line.split(" = ") for line in lines.splitlines() if line[0] != "#")
        await server.start()

        def url_of(service):
            url = config["services"][service]["environment"]["HANDRAIL_AMQP_URL"]
            return url.replace("rabbitmq:5672", f"127.0.0.1:{server.port}")

        runner = broker.Publisher([url_of("tools")])
        await runner.publish_events("alice", [b"{}"])
        await runner.publish_resume("tool-runner", b"{}")
        await runner.close()
        async with open_witness([url_of("tools")], None, lambda _: None):
            pass

        async with Broker([url_of("gateway")], []).open_log() as stream:
            await stream.find_end(Marker("0" * 16, 0))

        async def who_may(act):
            allowed = []
            for service in OWN_SECRETS:
                async with await aio_pika.connect(url_of(service)) as connection:
                    channel = await connection.channel()
                    await channel.set_qos(prefetch_count=1)
                    try:
                        await act(await channel.get_underlay_channel())
                        allowed.append(service)
                    except ChannelAccessRefused:
                        pass
            return allowed

        def reading(queue):
            return lambda channel: channel.basic_consume(queue, lambda _: None)

        def copying_events(channel):
            return channel.queue_bind("handrail.resume.tool-runner", broker.EVENTS_EXCHANGE)

        def writing_by_name(channel):
            return channel.basic_publish(b"{}", routing_key="handrail.resume.other")

        def diverting_markers(channel):
            return channel.queue_bind("handrail.resume.shop", MARKERS_EXCHANGE)

        assert await who_may(writing_by_name) == ["review", "tools"]
        assert await who_may(diverting_markers) == []
        assert await who_may(reading(broker.EVENTS_STREAM)) == ["gateway", "review"]
        assert await who_may(reading("handrail.resume.tool-runner")) == ["tools"]
        # The review service moves an agent's messages to where a key can take them over HTTP.
        assert await who_may(reading("handrail.resume.shop")) == ["review"]
        assert await who_may(copying_events) == []
        async with await aio_pika.connect(server.url) as connection:
            queue = await broker.open_resume_queue(connection, "shop", 1)
            assert (await eventually(lambda: queue.get(fail=False))).body == b"{}"
        await server.kill()  # A clean stop takes seconds.
