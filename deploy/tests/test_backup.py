"""The backup and restore of the manual, with PostgreSQL's own programs."""

import asyncio
import json
import re
import secrets
import shlex
import shutil
from contextlib import closing

import aio_pika
import httpx2
import pytest

from handrail.broker import STREAM_ARGUMENTS, declare_queue
from handrail_cli.database import migrate_all
from handrail_cli.stack import builds
from handrail_service.continuity.beats import Beat, signed
from handrail_service.continuity.witness import HEADER, STREAM
from handrail_service.storage.database import Database
from handrail_service.storage.migrations import check_migrated
from handrail_service.storage.roles import admit
from tests.harness import eventually
from tests.harness.infra import LocalPostgres
from tests.harness.manual import text_of
from tests.harness.queues import events_until

TOOLS = '''
from pathlib import Path

from handrail.tools import tool


@tool(requires_review=True)
def refund(amount: int) -> str:
    """Give money back."""
    with Path(__file__).with_name("ledger").open("a") as ledger:
        print(amount, file=ledger)
    return "done"


@tool(read_only=True)
def balance() -> int:
    """Look it up."""
    return 7
'''


class Shop:
    def __init__(self, environment, spawn, token, http):
        self.environment, self.spawn, self.token, self.http = environment, spawn, token, http
        self.admin = token("root", admin=True)

    async def start(self, url=None, ready=True):
        database = {"HANDRAIL_DATABASE_URL": url} if url else {}
        starts = (self.spawn(name, ready=ready, **database) for name in ("review", "tools"))
        self.services = await asyncio.gather(*starts)

    async def kill(self):
        await asyncio.gather(*(service.kill() for service in self.services))

    async def send(self, path, body=None, token=None, method=None):
        url = self.environment[f"HANDRAIL_{'TOOLS' if '/tools' in path else 'REVIEW'}_URL"]
        signed_in = {"Authorization": f"Bearer {token or self.environment['HANDRAIL_SERVICE_KEY']}"}
        method = method or ("GET" if body is None else "POST")
        return await self.http.request(method, url + path, json=body, headers=signed_in)

    async def ok(self, *arguments, **options):
        return (await self.send(*arguments, **options)).raise_for_status().json()

    def ask(self, id, node="mail", **more):
        ids = {"node_exec_id": id, "node_id": node, "graph_exec_id": id, "graph_id": "shop"}
        body = ids | {"user_id": "alice", "input_data": {"n": 1}, "editable": True}
        return self.send("/api/review/request", body | more)

    def vote(self, id, approved=True, **more):
        votes = [{"node_exec_id": id, "approved": approved, **more}]
        return self.send("/api/review/action", {"reviews": votes}, self.token())

    def call(self, name, id="1", **arguments):
        call = {"session_id": "s", "tool_call_id": id, "name": name, "arguments": arguments}
        return self.send("/api/tools/call", call, self.token(for_tools=True))

    async def refund(self, id="1"):
        answer = (await self.call("refund", id, amount=5)).raise_for_status()
        return json.loads(answer.json()["output"])

    async def refusals(self):
        """The reason that both services give, whatever they are asked."""
        ready = [self.http.get(f"{service.url}/readyz") for service in self.services]
        answers = await asyncio.gather(*ready, self.ask("new"), self.call("balance"))
        assert {(each.status_code, each.json().get("code")) for each in answers} == {
            (503, "restored")
        }
        (detail,) = {each.json()["detail"] for each in answers}
        return detail

    async def works(self):
        return (await self.call("balance")).is_success and (await self.ask("new")).is_success


@pytest.fixture
async def shop(environment, spawn, token, tmp_path):
    (tmp_path / "shop.py").write_text(TOOLS)
    (tmp_path / "handrail.toml").write_text('tools = ["shop.py"]')
    async with httpx2.AsyncClient(timeout=60, verify=False) as http:
        yield Shop(environment, spawn, token, http)


def restore_options(url):
    (line,) = re.findall(
        r"^pg_restore (.*)", text_of("backup.md").replace("\\\n", ""), re.MULTILINE
    )
    return shlex.split(line.replace("$HANDRAIL_DATABASE_URL", url))


@pytest.fixture
async def copy(environment, empty_database_url, run):
    """Dumps the database, and restores it into another."""
    programs = await builds.fetch(builds.POSTGRESQL) / "bin"

    async def copy():
        url = environment["HANDRAIL_DATABASE_URL"]
        await run(programs / "pg_dump", "--format=custom", "--file=handrail.dump", url)
        await run(programs / "pg_restore", *restore_options(empty_database_url))
        return empty_database_url

    return copy


async def test_nothing_that_a_backup_lacks_is_done_again(
    shop, copy, handrail, amqp_url, tmp_path, monkeypatch
):
    monkeypatch.setenv("HANDRAIL_AUDIT_KEY", (await handrail("audit", "new-key")).stdout.strip())
    await shop.start()
    key = await shop.ok("/api/keys", {"agent": "shop"}, shop.admin)
    for id in ("approved", "granting", "waiting", "unwanted"):
        await shop.ask(id, node=id)
    await shop.vote("approved", reviewed_data={"to": "nul \x00", "n": 2**70})
    await shop.vote("granting", grant={"max_uses": 5, "expires_in": 3600})
    await shop.ask("granting", node="granting", claim="before the backup")
    operation = (await shop.refund())["operation_id"]
    # A runner is held after a restore only if it had heard from a review service.
    with closing(Database(shop.environment["HANDRAIL_DATABASE_URL"], 1)) as database:
        await eventually(lambda: database.value("SELECT id FROM handrail_tools.restrictions"))
    restored = await copy()

    await shop.ok(f"/api/keys/{key['id']}", token=shop.admin, method="DELETE")
    assert (await shop.ask("approved", node="approved", claim="first")).json()["first_use"]
    await shop.vote(operation)
    await shop.ok(f"/api/tools/operations/{operation}?wait=50")
    await events_until(amqp_url, lambda seen: "succeeded" in statuses_in(seen).values())
    await shop.kill()

    plain = await handrail("migrate", HANDRAIL_DATABASE_URL=restored)
    assert "--after-restore" in plain.stderr
    await shop.start(restored, ready=False)
    assert "not the database that Handrail was using" in await shop.refusals()

    told = await handrail("migrate", "--after-restore", HANDRAIL_DATABASE_URL=restored)
    assert [line[-1] for line in told.stdout.splitlines()[1:5]] == ["1", "1", "1", "3"]
    # The call's new ending is not taken for a repeat of what it did after the backup.
    seen = await events_until(amqp_url, lambda seen: "unknown" in statuses_in(seen).values())
    assert list(statuses_in(seen).values())[-3:] == ["running", "succeeded", "unknown"]

    async def is_held():
        held = await shop.vote("waiting"), await shop.call("balance")
        held += (await shop.send("/api/keys/self", token=key["key"]),)
        return all(each.status_code == 503 and "restore confirm" in each.text for each in held)

    await eventually(is_held)
    assert "waits for an admin" in (await handrail("restore", "status", "--user", "root")).stdout
    assert (await shop.vote("unwanted", approved=False)).is_success
    await shop.ok(f"/api/keys/{key['id']}", token=shop.admin, method="DELETE")
    assert (await shop.send("/api/restore/confirm", {}, shop.token())).status_code == 403
    assert (await handrail("restore", "confirm", "--user", "root", "--json")).json()["confirmed_at"]
    await eventually(shop.works)

    assert (await shop.send("/api/keys/self", token=key["key"])).status_code == 401
    again = (await shop.ask("approved", node="approved", claim="second")).json()
    assert again["decision"]["review_result"]["data"] == {"to": "nul \x00", "n": 2**70}
    assert (again["first_use"], again["review"]["outcome"]["status"]) == (False, "unknown")
    unknown = await shop.ok("/api/review/unknown", token=shop.admin)
    assert [review["node_exec_id"] for review in unknown["items"]] == ["approved"]
    uncovered = (await shop.ask("uncovered", node="granting")).json()["review"]
    assert (uncovered["status"], uncovered["may_have_run"]) == ("WAITING", False)
    for id in ("waiting", operation):
        (review,) = (await shop.vote(id)).json()["reviews"]
        assert (review["status"], review["may_have_run"]) == ("APPROVED", True)
    assert (await shop.refund())["type"] == "outcome_unknown"
    later = (await shop.refund("2"))["operation_id"]
    await shop.vote(later)
    await shop.ok(f"/api/tools/operations/{later}?wait=50")
    assert (tmp_path / "ledger").read_text() == "5\n5\n"

    await handrail("audit", "export", "-o", "audit.jsonl", HANDRAIL_USER="auditor")
    public = (await handrail("audit", "public-key")).stdout.strip()
    await handrail("audit", "verify", "audit.jsonl", f"--public-key={public}")
    exported = (tmp_path / "audit.jsonl").read_text()
    assert all(f'"{kind}"' in exported for kind in ("restored", "restore_confirmed"))


def statuses_in(events):
    """The calls' statuses, less those that a gateway would drop as repeats."""
    found = {}
    for event in events:
        if "operation_status" in event:
            found.setdefault(event["event_id"], event["operation_status"])
    return found


async def test_a_move_loses_nothing_and_a_forged_beat_halts_nothing(
    shop, copy, handrail, amqp_url, database_url
):
    database = Database(database_url, 1)
    beat = Beat("handrail_review", "forged", await database.now(), True)
    database.close()
    async with await aio_pika.connect(amqp_url) as connection:
        await declare_queue(connection, STREAM, STREAM_ARGUMENTS)
        for header in (signed(beat, "not the service key"), "é", "", "a {"):
            message = aio_pika.Message(b"", headers={HEADER: header})
            await (await connection.channel()).default_exchange.publish(message, STREAM)
    await shop.start()
    assert await shop.works()
    await shop.ask("approved")
    await shop.vote("approved")
    await shop.kill()

    moved = await copy()
    await handrail("migrate", "--moved", HANDRAIL_DATABASE_URL=moved)
    await shop.start(moved)
    assert await shop.works()
    assert (await shop.ask("approved", claim="first")).json()["first_use"]


async def test_a_disk_that_is_put_back_is_noticed_while_the_services_run_and_as_they_start(
    shop, handrail, broker, vhost, tmp_path
):
    async with LocalPostgres(tmp_path / "postgres") as postgres:
        data, backup = postgres.folder / "data", postgres.folder / "backup"

        async def while_stopped(change):
            await postgres.stop()
            owner = data.owner()
            change()
            for path in (data, *data.rglob("*")):
                shutil.chown(path, owner)
            await postgres.start()

        await migrate_all(postgres.url)
        await shop.start(postgres.url)
        await while_stopped(lambda: shutil.copytree(data, backup))
        await eventually(shop.works)
        beats = Database(postgres.url, 1)
        later = "SELECT true FROM handrail_tools.beats WHERE at > :before"
        before = await beats.value("SELECT now()")
        await shop.vote("new")
        # The runner has changed nothing, and still halts with the review service.
        await eventually(lambda: beats.value(later, before=before))
        beats.close()
        await while_stopped(lambda: (shutil.rmtree(data), backup.rename(data)))
        assert "gone back in time" in await eventually(shop.refusals)
        await shop.kill()
        await shop.start(postgres.url, ready=False)
        assert "gone back in time" in await shop.refusals()

        await shop.kill()
        broker.api("DELETE", f"/queues/{vhost}/{STREAM}")
        await shop.start(postgres.url)
        assert await shop.works(), "An empty stream proves nothing"
        await shop.kill()


async def test_a_dump_loads_where_its_roles_are_unknown_and_another_owns_the_extension(
    database_url, empty_database_url, run
):
    programs = await builds.fetch(builds.POSTGRESQL) / "bin"
    gone, tenant = (f"{name}_{secrets.token_hex(4)}" for name in ("gone", "tenant"))
    await admit(database_url, "handrail_tools", f"{gone}:password")
    await run(programs / "pg_dump", "--format=custom", "--file=handrail.dump", database_url)
    await run(programs / "psql", database_url, "-c", f"DROP OWNED BY {gone}; DROP ROLE {gone}")
    as_a_host_does = f"""
        CREATE EXTENSION pg_trgm; CREATE ROLE {tenant} LOGIN PASSWORD 'password';
        GRANT CREATE ON DATABASE {empty_database_url.rpartition("/")[2]} TO {tenant}
    """
    await run(programs / "psql", empty_database_url, "-c", as_a_host_does)
    url = re.sub("//.*@", f"//{tenant}:password@", empty_database_url)
    await run(programs / "pg_restore", *restore_options(url))
    with closing(Database(url, 1)) as database:
        await check_migrated(database, "handrail_review")
