"""One release's folder in formats/: writing it, and loading it as if it had just been written."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import aio_pika
import asyncpg

from handrail import broker
from handrail_cli.stack import builds
from handrail_service.stream.markers import HEADER as MARKER
from tests.harness.commands import run_program

_TIMES = """
    SELECT table_schema || '.' || table_name,
        string_agg(format('%1$I = %1$I + $1', column_name), ', ')
    FROM information_schema.columns
    WHERE table_schema LIKE 'handrail%' AND data_type = 'timestamp with time zone' GROUP BY 1
"""
_LAST = {"the-last": True}


class Stored:
    def __init__(self, release):
        self.release = release
        self.folder = Path(__file__).with_name("formats") / release
        self.export = self.folder / "audit.jsonl"

    async def save(self, database_url, amqp_url, notes):
        pg_dump = await builds.fetch(builds.POSTGRESQL) / "bin/pg_dump"
        dump = await run_program(pg_dump, "--inserts", "--no-owner", "--no-acl", database_url)
        statements = [
            x for x in dump.stdout.splitlines(True) if not x.startswith(("--", "\\", "\n"))
        ]
        (self.folder / "database.sql").write_text("".join(statements))
        messages = [json.dumps(message) + "\n" async for message in _stream_at(amqp_url)]
        (self.folder / "stream.jsonl").write_text("".join(messages))
        notes = notes | {"recorded_at": datetime.now(UTC).isoformat()}
        (self.folder / "notes.json").write_text(json.dumps(notes) + "\n")

    async def load(self, database_url, amqp_url):
        """Its times move forward by `age`, or its deadlines and windows would all have passed."""
        self.notes = json.loads((self.folder / "notes.json").read_text())
        elapsed = datetime.now(UTC) - datetime.fromisoformat(self.notes["recorded_at"])
        self.age = timedelta(seconds=int(elapsed.total_seconds()))
        sql = await asyncpg.connect(database_url)
        await sql.execute((self.folder / "database.sql").read_text())
        await sql.execute("SET session_replication_role = replica")  # No triggers.
        for table, later in await sql.fetch(_TIMES):
            await sql.execute(f"UPDATE {table} SET {later}", self.age)
        await sql.close()
        async with await aio_pika.connect(amqp_url) as connection:
            await broker.declare_events(connection)
            exchange = (await connection.channel()).default_exchange
            for line in (self.folder / "stream.jsonl").read_text().splitlines():
                await exchange.publish(self._message(**json.loads(line)), broker.EVENTS_STREAM)

    def _message(self, body, content_type, marker):
        headers = {}
        if marker:
            time = marker["time"] + self.age.total_seconds()
            headers[MARKER] = json.dumps(marker | {"time": time})
        return aio_pika.Message(body.encode(), content_type=content_type, headers=headers)

    def assert_holds(self, todays, released, where):
        """Today's answer may have more keys than the release's, but no other difference."""
        if isinstance(released, dict) and isinstance(todays, dict):
            if where.endswith(("payload", "context", "arguments")):
                assert json.dumps(todays) == json.dumps(released), where
            # What remains of an erasure, and where a run goes on, move with the stream.
            for key in released.keys() - {"remaining", "cursor" if "steps" in released else ""}:
                self.assert_holds(todays[key], released[key], f"{where}.{key}")
        elif isinstance(released, list) and isinstance(todays, list):
            assert len(todays) == len(released), where
            for number, pair in enumerate(zip(todays, released, strict=True)):
                self.assert_holds(*pair, f"{where}[{number}]")
        elif todays != released:
            assert where.endswith(("_at", "_time")), f"{where} was {released!r}, and is {todays!r}"
            moved = datetime.fromisoformat(todays) - datetime.fromisoformat(released)
            assert moved == self.age, where


async def _stream_at(amqp_url):
    async with await aio_pika.connect(amqp_url) as connection:
        channel = await connection.channel()
        await channel.set_qos(prefetch_count=100)
        await channel.default_exchange.publish(
            aio_pika.Message(b"", headers=_LAST), broker.EVENTS_STREAM
        )
        stream = await channel.get_queue(broker.EVENTS_STREAM)
        async with stream.iterator(arguments={"x-stream-offset": "first"}) as messages:
            async for message in messages:
                if _LAST.keys() <= message.headers.keys():
                    return
                marker = json.loads(message.headers.get(MARKER, "null"))
                body, content_type = message.body.decode(), message.content_type
                yield {"body": body, "content_type": content_type, "marker": marker}
                await message.ack()
