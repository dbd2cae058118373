"""PostgreSQL's part: pgbench sending the statements of one cycle, as the service wrote them.

Unlike the service, it does not group commits.
"""

import asyncio
import re
from contextlib import closing, nullcontext
from typing import Any
from unittest.mock import patch

import httpx2

from benchmarks.reviews.load import CALLERS, approval, request_body
from benchmarks.reviews.servers import Servers
from handrail import jsontext
from handrail_cli.stack import builds
from handrail_review.app import create_app
from handrail_review.settings import ReviewSettings
from handrail_service.process.logs import configure_logging
from handrail_service.storage.database import Connection, Database


async def prepare(servers: Servers) -> list[str]:
    """Record a cycle, and return the command that replays it with a new id each time."""
    url = await servers.database("ceiling")
    body = request_body("send", claim="attempt")
    lines, definitions = [r"\set id random(1, 9000000000000000000)"], []
    for step, (statement, values) in enumerate(await _record(servers, url, body)):
        statement = " ".join(re.sub("--.*", "", statement).split())
        names = [
            "id" if v == body["node_exec_id"] else f"p{step}_{n}" for n, v in enumerate(values)
        ]
        # A variable cannot be null, so a null is written into the statement.
        places = ["NULL" if v is None else f":{n}" for n, v in zip(names, values, strict=True)]
        lines.append(re.sub(r"\$(\d+)", lambda m, p=places: p[int(m[1]) - 1], statement) + ";")
        definitions += [
            f"--define={name}={_as_text(value)}"
            for name, value in zip(names, values, strict=True)
            if value is not None and name != "id"
        ]
    script = servers.folder / "cycle.sql"
    script.write_text("\n".join(lines))
    program = await builds.fetch(builds.POSTGRESQL) / "bin" / "pgbench"
    options = ["--no-vacuum", "--protocol=prepared", f"--client={CALLERS}", f"--file={script}"]
    return [str(program), *options, *definitions, url]


async def rate(command: list[str], seconds: int) -> float:
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        command[0], f"--time={seconds}", *command[1:], stdout=pipe, stderr=pipe
    )
    report, errors = await process.communicate()
    found = re.search(r"tps = ([\d.]+)", report.decode())
    if process.returncode or not found:
        raise RuntimeError(f"pgbench failed: {errors.decode()[:2000]}")
    return float(found[1])


class _Recorder:
    """Stands between the pool and the driver, and notes each statement with its values."""

    def __init__(self, driver: Any, sent: list[tuple[str, list[Any]]]) -> None:
        self._driver, self._sent = driver, sent

    async def execute(self, sql: str) -> None:
        self._sent += [(each, []) for each in sql.split(";")]
        await self._driver.execute(sql)

    async def fetch(self, sql: str, *values: Any) -> Any:
        return await self.fetchmany(sql, [values])

    async def fetchmany(self, sql: str, rows: list[Any]) -> Any:
        statement = await self._driver.prepare(sql)
        are_json = [kind.name == "json" for kind in statement.get_parameters()]
        for row in rows:
            values = [
                jsontext.dumps(value).decode() if is_json and value is not None else value
                for is_json, value in zip(are_json, row, strict=True)
            ]
            self._sent.append((sql, values))
        return await statement.fetchmany(rows)


async def _record(servers: Servers, url: str, body: dict[str, Any]) -> list[tuple[str, Any]]:
    """With no lifespan no background job runs, so these are the requests' statements alone."""
    configure_logging("benchmark", "error")
    app = create_app(ReviewSettings.from_environment(servers.settings(url)))
    client = httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://bench")
    asking = (servers.key, "request", body)
    deciding = (servers.owner, "action", approval(body["node_exec_id"]))
    sent: list[tuple[str, list[Any]]] = []
    with closing(database := Database(url, 1)):
        async with client, database.connection() as real:

            def record(apps: Database) -> nullcontext[Connection]:
                apps.reads_committed = database.reads_committed
                return nullcontext(Connection(_Recorder(real.driver, sent)))

            with patch.object(Database, "connection", record):
                for token, path, json in (asking, deciding, asking):
                    headers = {"Authorization": f"Bearer {token}"}
                    answer = await client.post(f"/api/review/{path}", json=json, headers=headers)
                    answer.raise_for_status()
    return sent


def _as_text(value: Any) -> str:
    if isinstance(value, list):
        return "{" + ",".join("NULL" if item is None else _quoted(item) for item in value) + "}"
    return rf"\x{value.hex()}" if isinstance(value, bytes) else str(value)


def _quoted(item: Any) -> str:
    return '"' + re.sub(r'(["\\])', r"\\\1", _as_text(item)) + '"'
