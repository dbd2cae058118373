"""The harness itself: faults that it claims to make must really happen."""

import asyncio
import shutil
import sys

import aio_pika
import asyncpg
import httpx2
import pytest
from starlette.applications import Starlette
from starlette.responses import PlainTextResponse
from starlette.routing import Route

from tests.harness import ROOT, eventually, free_port


@pytest.fixture
async def echo():
    """A TCP echo server's URL, and the connections that it believes to be open."""
    writers = set()

    async def answer(reader, writer):
        writers.add(writer)
        while data := await reader.read(100):
            writer.write(data)
        writers.remove(writer)
        writer.close()

    port = free_port()
    server = await asyncio.start_server(answer, "127.0.0.1", port)
    yield f"tcp://127.0.0.1:{port}", writers
    server.close()


async def connect(link):
    reader, writer = await asyncio.open_connection("127.0.0.1", link.port)
    writer.write(b"ping")
    assert await reader.read(4) == b"ping"
    return reader, writer


async def test_proxy_cuts_both_sides_or_one(echo, proxy):
    url, open_on_server = echo
    link = await proxy(url)
    reader, _writer = await connect(link)
    link.cut()
    assert await reader.read() == b""
    await eventually(lambda: not open_on_server)

    reader, _writer = await connect(link)
    link.cut(side="client")
    assert await reader.read() == b""
    _second = await connect(link)
    assert (len(open_on_server), link.connections) == (2, 1)


async def test_proxy_blackholes_and_refuses_until_restored(echo, proxy):
    link = await proxy(echo[0])
    reader, writer = await connect(link)
    link.blackhole()
    writer.write(b"held")
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(reader.read(4), 0.1)
    link.restore()
    assert await reader.read(4) == b"held"

    link.refuse()
    reader, writer = await asyncio.open_connection("127.0.0.1", link.port)
    assert await reader.read() == b""
    link.restore()
    await connect(link)


async def test_a_chosen_port_is_given_to_no_other_process(run):
    script = f"""
from handrail_cli.stack import ports
ports._RANGE = [{(mine := free_port())}] * 50 + [*range(15_000, 15_010)]
print(ports.free_port())
"""
    assert int((await run(sys.executable, "-c", script)).stdout) != mine


async def test_each_test_has_a_database_and_a_virtual_host(environment, broker, vhost, proxy):
    link = await proxy(environment["HANDRAIL_AMQP_URL"])
    async with await aio_pika.connect(link.url) as connection:
        await (await connection.channel()).declare_queue("mine", durable=True)
    assert [queue["name"] for queue in broker.api("GET", f"/queues/{vhost}")] == ["mine"]
    database = await asyncpg.connect(environment["HANDRAIL_DATABASE_URL"])
    assert (await database.fetchval("SELECT current_database()")).startswith("test_")
    await database.close()


async def test_a_killed_postgres_comes_back_with_its_data(database_url, restartable_postgres):
    database = await asyncpg.connect(database_url)
    await database.execute("CREATE TABLE kept AS SELECT 7 AS n")
    await restartable_postgres.kill()
    await eventually(database.is_closed)
    await restartable_postgres.start()
    database = await asyncpg.connect(database_url)
    assert await database.fetchval("SELECT n FROM kept") == 7
    await database.close()


async def test_an_app_is_served_to_the_browser_and_to_node(serve, page, node, proxy):
    url = await serve(Starlette(routes=[Route("/", PlainTextResponse("hello"))]))
    await page.goto(url)
    assert await page.inner_text("body") == "hello"
    script = "import 'axe-core'; console.log(await (await fetch(process.argv[2])).text())"
    assert (await node(script, url)).stdout == "hello\n"
    await serve.stop(url)
    with pytest.raises(httpx2.ConnectError):
        httpx2.get(url)


async def test_ci_fails_a_skipped_test_unless_it_needs_docker(run, tmp_path):
    (tmp_path / "test_skips.py").write_text(
        "import pytest\n"
        "def test_plain(): pytest.skip()\n"
        "@pytest.mark.docker\n"
        "def test_docker(): pytest.skip()\n"
    )
    command = [sys.executable, "-m", "pytest", "-p", "tests.harness.isolation", "test_skips.py"]
    result = await run(
        *command, "--disable-plugin-autoload", check=False, CI="true", PYTHONPATH=ROOT
    )
    assert "1 failed, 1 skipped" in result.stdout


@pytest.mark.docker
@pytest.mark.timeout(600)
async def test_the_servers_can_be_containers(run):
    if not shutil.which("docker") or (await run("docker", "info", check=False)).returncode:
        pytest.skip("No Docker engine")
    own = {"HANDRAIL_TEST_DATABASE_URL": None, "HANDRAIL_TEST_AMQP_URL": None}
    command = [sys.executable, "-m", "pytest", __file__, "-k", "virtual_host or killed_postgres"]
    result = await run(*command, cwd=ROOT, HANDRAIL_TEST_INFRA="containers", **own)
    assert "2 passed" in result.stdout
