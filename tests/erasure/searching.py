"""Looking for a marker wherever, and however, it could be stored."""

import base64
import re
import zlib
from contextlib import suppress

MARKER = "zq7marker"
_FIELD = re.compile(MARKER.encode() + rb"[- ]?([a-z_]*)", re.IGNORECASE)
_NO_TEXT = ("boolean", "integer", "bigint", "timestamp with time zone")
_COLUMNS = """
    SELECT table_schema || '.' || table_name, column_name, data_type FROM information_schema.columns
    WHERE table_schema IN ('handrail_review', 'handrail_tools')
"""


def mark(field):
    """With a NUL and a letter that JSON may escape, as users' text can have."""
    return f"{MARKER}-{field} é\0"


def _readings(data, depth=3):
    """The bytes, and whatever they or any stretch of them decode to."""
    yield data
    if not depth:
        return
    found = []
    if b"\\u00" in data:
        found.append(re.sub(rb"\\+u00([0-9a-fA-F]{2})", lambda m: bytes([int(m[1], 16)]), data))
    for run in re.findall(rb"[0-9a-fA-F]{18,}", data):
        for part in (run, run[1:]):
            found.append(bytes.fromhex(part[: len(part) // 2 * 2].decode()))
    for run in re.findall(rb"[\w+/-]{12,}", data):
        for part in (run[skipped:] for skipped in range(4)):
            found.append(base64.b64decode(part[: len(part) // 4 * 4], b"-_"))
    for start in re.finditer(rb"\x1f\x8b\x08|\x78[\x01\x5e\x9c\xda]", data):
        with suppress(zlib.error):
            found.append(zlib.decompressobj(47).decompress(data[start.start() :]))
    for each in found:
        yield from _readings(each, depth - 1)


def found_in(data, digests=None):
    """The names of the fields whose marker is in `data`, and of the `digests` that are."""
    names = set()
    for reading in _readings(data):
        names.update(name.decode().lower() for name in _FIELD.findall(reading))
        for name, digest in (digests or {}).items():
            digits = digest[-64:]
            if digits.encode() in reading or bytes.fromhex(digits) in reading:
                names.add(name)
    return names


async def found_in_tables(sql, digests=None):
    """`found_in`, for each column of the catalogue in which there is anything to find."""
    each_column = (
        f"SELECT '{table}.{column}', string_agg(DISTINCT {_as_bytes(column, kind)}, '\n') "
        f"FROM {table}"
        for table, column, kind in await sql.fetch(f"{_COLUMNS} AND data_type NOT IN {_NO_TEXT}")
    )
    stored = await sql.fetch(" UNION ALL ".join(each_column))
    return {place: names for place, data in stored if (names := found_in(data or b"", digests))}


def _as_bytes(column, kind):
    return f'"{column}"' if kind == "bytea" else f"convert_to(\"{column}\"::text, 'UTF8')"


async def columns_for_data(sql):
    """Users' data goes in `json` and `bytea` columns."""
    found = await sql.fetch(f"{_COLUMNS} AND data_type IN ('json', 'jsonb', 'bytea')")
    return {f"{table}.{column}" for table, column, _ in found}
