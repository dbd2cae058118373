"""Writing down what the cluster holds at the end, for the checker to read."""

import json
import re
from collections import defaultdict

import asyncpg

from tests.chaos.calls import session_of
from tests.chaos.cast import MARKER, TOKEN, USERS

# Its group is the order of a marker, and is empty for a token.
SOUGHT = f"{MARKER}|{TOKEN}"
COLUMNS = """
    SELECT table_schema || '.' || table_name, column_name, data_type FROM information_schema.columns
    WHERE table_schema IN ('handrail_review', 'handrail_tools')
      AND data_type !~ 'int|time|boolean|numeric|double'
"""


async def gather(client, folder):
    export = (await client.send("/review/audit/export", client.admin, wait=120)).content
    stored = {
        "operations": await client.everything("/tools/operations"),
        "reviews": await client.everything("/review/items"),
        "sessions": [await _session(client, user) for user in USERS],
        "budgets": await client.everything("/budgets", name="given_today"),
    }
    texts = {"the lists": json.dumps(stored), "the audit export": export.decode()}
    texts |= {f"the log of {log.parent.name}": log.read_text() for log in folder.glob("*-?/*.log")}
    places = {place: set(re.findall(SOUGHT, text)) for place, text in texts.items()}
    places |= await _markers_in_tables(client.cluster.servers.database_url)
    stored["tokens"] = [place for place, found in places.items() if "" in found]
    stored["markers"] = defaultdict(list)
    for place, orders in places.items():
        for order in orders - {""}:
            stored["markers"][order].append(place)
    (folder / "stored.json").write_text(json.dumps(stored))
    (folder / "audit.jsonl").write_bytes(export)
    (folder / "audit.pub").write_text(client.cluster.public_key)


async def _session(client, user):
    pages = await client.pages(f"/runs/{session_of(user)}", client.admin)
    steps = [
        {"node": step["node_id"], "id": step["node_exec_id"], "status": step["status"]}
        for page in pages
        for step in page["steps"]
    ]
    return {"user": user, "complete": pages[0]["complete"], "steps": steps}


async def _markers_in_tables(database_url):
    sql = await asyncpg.connect(database_url)
    try:
        places = {}
        for table, column, kind in await sql.fetch(COLUMNS):
            text = f"encode(\"{column}\", 'escape')" if kind == "bytea" else f'"{column}"::text'
            found = f"SELECT DISTINCT (regexp_matches({text}, $1, 'g'))[1] FROM {table}"
            places[f"{table}.{column}"] = {row[0] or "" for row in await sql.fetch(found, SOUGHT)}
        return places
    finally:
        await sql.close()
