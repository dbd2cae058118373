"""Filters, statistics and the CSV export, with their commands."""

import asyncio
import csv
import io
import json
import re
from datetime import datetime
from pathlib import Path

import httpx2
import pytest

from handrail.errors import Unavailable
from handrail_review.reports import commands
from handrail_review.reports.spreadsheet import BROKEN_OFF, CUT, HEADINGS, as_text
from handrail_review.reports.storage import reviews as reports
from review_desk import REFUNDS, ids
from tests.harness.commands import invoke
from tests.harness.manual import examples_in, text_of

# When each was requested, and the seconds that it waited.
TIMES = {
    "a": ("2026-02-28 23:30", 10),
    "b": ("2026-03-01 12:00", 20),
    "c": ("2026-03-01 13:00", 0),
    "d": ("2026-03-29 21:30", 30),
    "e": ("2026-03-29 22:30", 5),
    "f": ("2026-03-31 23:59", 0),
}


@pytest.fixture
async def desk(open_desk, environment, sql):
    desk = await open_desk(REFUNDS, at=environment["HANDRAIL_REVIEW_URL"])
    await desk.refund("a", 10, agent="support")
    await desk.vote(
        desk.token("sam", ["support"], name="Sam Müller"), "a", reviewed_data={"amount": 8}
    )
    large = await desk.refund("b", 900, agent="support")
    for voter in ("fay", "finn"):
        await desk.vote(voter, "b", digest=large["digest"])
    await desk.refund("c", 0.5, agent="support")
    await desk.refund("d", 20, agent="billing", user_id="bob")
    await desk.vote("sam", "d", False, message='=1+1\0,\n"é"')
    await desk.request("e", graph_id="chat")
    await desk.call("alice", "POST", "/items/e/cancel")
    await desk.refund("f", 30, agent="support", user_id="bob")
    await sql.executemany(
        """
        UPDATE reviews SET created_at = $2, reviewed_at = CASE WHEN status <> 'WAITING'
            THEN $2::timestamptz + $3 * interval '1 second' END WHERE node_exec_id = $1
        """,
        [(name, datetime.fromisoformat(f"{at}Z"), wait) for name, (at, wait) in TIMES.items()],
    )
    return desk


def rows_in(content, delimiter=","):
    text = io.StringIO(content.decode("utf-8-sig"), newline="")
    return list(csv.DictReader(text, delimiter=delimiter))


async def exported(desk, who="root", **query):
    response = await desk.get(who, "/export.csv", expect=None, **query)
    assert response.status_code == 200, response.text
    rows = rows_in(response.content)
    assert response.headers["x-total-count"] == str(len(rows))
    return rows


async def test_the_list_the_export_and_the_statistics_select_the_same(desk, sql, monkeypatch):
    monkeypatch.setattr(commands, "ROWS_AT_ONCE", 2)
    scope = {"agent": "support", "users": ["al*"]}
    key = (await desk.call("root", "POST", f"{desk.url}/api/keys", scope, 201))["key"]
    for name, status in {"a": "failed", "b": "dispatched", "c": "dispatched"}.items():
        await desk.call("service", "POST", f"/items/{name}/outcome", {"status": status})
    await sql.execute(
        "UPDATE reviews SET updated_at = now() - interval '1h' WHERE node_exec_id = 'b'"
    )
    assert [row["outcome"] for row in await exported(desk)][3:] == [
        "dispatched",
        "unknown",
        "failed",
    ]
    cases = [
        (desk.token("ida", auditor=True), {}, "fedcba"),
        ("service", {"since": "1 March 2026"}, "fedcb"),
        ("root", {"until": "2026-03-01"}, "cba"),
        ("root", {"since": "2026-03", "until": "2026-03", "tz": "europe/paris"}, "edcba"),
        ("root", {"since": "2026-03-01T12:00Z", "until": "2026-03-01T13:00Z"}, "b"),
        ("root", {"since": "2026-Q2"}, ""),
        ("root", {"since": "0001-01-02", "until": "9999-01-01"}, "fedcba"),
        ("root", {"policy": "other"}, "fda"),
        ("root", {"agent": "support", "status": "APPROVED"}, "cba"),
        ("root", {"decided_by": "sam"}, "da"),
        ("root", {"decided_by": "fay", "q": "900 finn"}, "b"),
        ("root", {"decided_by": "sa"}, ""),
        ("root", {"decided_by": "sam", "vote": "approved"}, "a"),
        ("root", {"vote": "rejected"}, "d"),
        ("root", {"decided_by": "fay", "vote": "approved", "voter": "finn"}, "b"),
        ("root", {"decided_by": "fay", "voter": "sam"}, ""),
        ("root", {"outcome": "failed"}, "a"),
        ("root", {"outcome": "unknown"}, "b"),
        ("root", {"outcome": "dispatched"}, "c"),
        ("root", {"outcome": "none", "decided": True}, "ed"),
        ("root", {"edited": True}, "a"),
        ("root", {"edited": False, "waited": True, "kind": "approval"}, "db"),
        ("root", {"status": "REJECTED", "lapsed": False}, "d"),
        ("root", {"lapsed": True, "has_policy": False, "has_agent": False}, "e"),
        ("alice", {"vote": "approved"}, ""),
        ("alice", {"voter": "sam"}, ""),
        ("alice", {}, "ecba"),
        ("alice", {"decided_by": "sam"}, ""),
        ("sam", {"since": "2026-03-02"}, "fd"),
        ("dee", {}, ""),
        (key, {}, "cba"),
        (key, {"agent": "billing"}, ""),
        (key, {"q": "müller"}, ""),
    ]
    for who, query, expected in cases:
        assert "".join(ids((await desk.get(who, "/items", **query))["items"])) == expected, query
        assert "".join(ids(await exported(desk, who, **query))) == expected, query
        days = await desk.get(who, "/stats", by="day", **query)
        assert days["total"]["count"] == sum(day["count"] for day in days["items"]) == len(expected)
    for who in ("alice", key):
        assert (await desk.get(who, "/stats", by="reviewer"))["items"] == []
        assert {row["approved_by"] + row["voter_names"] for row in await exported(desk, who)} == {
            ""
        }


async def test_a_filter_that_is_unclear_is_refused_by_name(open_desk):
    desk = await open_desk()
    for path in ("/items", "/export.csv", "/stats"):
        for query, name, cause in (
            ({"since": "01/02/2026"}, "since", "could be 2026-01-02 or 2026-02-01"),
            ({"until": "soon"}, "until", "'soon' is not a date"),
            ({"since": "2026-03", "until": "2026-02"}, "until", "ends before it begins"),
            ({"tz": "Mars", "since": "today"}, "tz", "'Mars' is not a time zone"),
            ({"policy": "a\0"}, "policy", ""),
        ):
            (problem,) = (await desk.get("root", path, expect=422, **query))["detail"]
            assert problem["loc"] == ["query", name] and cause in problem["msg"]
    await desk.get("root", "/stats", expect=422, by="colour")
    await desk.get("root", "/export.csv", expect=422, snice="2026-03-01")


async def test_statistics_count_endings_edits_and_waits(desk):
    async def groups(by, *names, **query):
        found = (await desk.get("root", "/stats", by=by, **query))["items"]
        return [tuple(group[name] for name in ("key", "count", *names)) for group in found]

    assert (await desk.get("root", "/stats"))["total"] == {
        "key": None,
        "name": None,
        "count": 6,
        "waiting": 1,
        "approved": 3,
        "rejected": 2,
        "resolutions": {"reviewer": 3, "policy": 1, "grant": 0, "expired": 0, "cancelled": 1},
        "edited": 1,
        "edited_share": pytest.approx(1 / 3),
        "median_wait": 20,
        "p95_wait": 29,
    }
    assert await groups("policy", "edited_share", "median_wait") == [
        ("other", 3, 0.5, 20),
        ("large", 1, 0, 20),
        ("tiny", 1, None, None),
        (None, 1, None, None),
    ]
    assert await groups("agent") == [("support", 4), ("billing", 1), (None, 1)]
    assert await groups("node_id", "approved") == [("refund", 5, 3), ("send", 1, 0)]
    voters = [("sam", 2, "Sam Müller"), ("fay", 1, None), ("finn", 1, None)]
    assert await groups("reviewer", "name") == voters
    days = [("2026-02-28", 1), ("2026-03-01", 2), ("2026-03-29", 2), ("2026-03-31", 1)]
    assert await groups("day") == days
    # The clocks went forward on the 29th.
    days = [("2026-03-01", 3), ("2026-03-29", 1), ("2026-03-30", 1), ("2026-04-01", 1)]
    assert await groups("day", tz="Europe/Paris") == days
    first = await desk.get("root", "/stats", by="reviewer", limit=2)
    assert first["total"]["count"] == 6
    assert await groups("reviewer", limit=2, cursor=first["next_cursor"]) == [("finn", 1)]


async def test_a_row_says_who_decided_what_and_when(desk):
    response = await desk.get("root", "/export.csv", expect=None, tz="Asia/Calcutta")
    rows = {row["node_exec_id"]: row for row in rows_in(response.content)}

    assert response.content.startswith(b'\xef\xbb\xbf"node_exec_id",')
    assert response.headers["content-type"] == "text/csv; charset=utf-8"
    assert (
        rows["a"].items()
        >= {
            "status": "APPROVED",
            "resolution": "reviewer",
            "policy": "other",
            "agent": "support",
            "approved_by": "sam",
            "voter_names": "Sam Müller",
            "was_edited": "true",
            "created_at": "2026-03-01 05:00:00",
            "time_zone": "Asia/Calcutta",
            "wait_seconds": "10",
            "payload": '{"amount":8}',
            "original_payload": '{"amount":10}',
        }.items()
    )
    assert (rows["b"]["approved_by"], rows["b"]["original_payload"]) == ("fay, finn", "")
    assert (rows["d"]["rejected_by"], rows["d"]["review_message"]) == ("sam", '\'=1+1\\u0000,\n"é"')
    assert (rows["f"]["reviewed_at"], rows["f"]["wait_seconds"]) == ("", "")


def test_text_that_a_spreadsheet_would_run_or_change_is_marked():
    for text in (
        *("=1+1", "+49 30", "-2+3", "@SUM(A1)", "\ta", "\ra", "  =1", "\uff1d1", "#N/A", "'a"),
        *("12345678901234567890", "123456789012", "007", "12e345", "1.10", "1,5", "50%", "$5"),
        *("1-2", "3/4", "MARCH1", "1 Sept", "2026-03-01T09:30:00Z", "9 pm", "(5)", "True"),
    ):
        assert as_text(text) == f"'{text}"
    for text in ("refund-1", "A-1042", "Émile", "42", "a=1", "may", '{"amount":-1}', "5f3c9"):
        assert as_text(text) == text


@pytest.mark.parametrize("separator", ["comma", "semicolon"])
@pytest.mark.parametrize("opened_with", ",;\t")
def test_no_cell_is_a_formula_whichever_separator_opens_the_file(separator, opened_with):
    texts = [f"Refund{gap}{lead}=1+1{gap}please" for gap in ",;\t\r\n" for lead in ("", " ", '"')]
    texts += ["a;@SUM(1),-2+3", "ends;", "=1", "ends,", "+1", "it;'s", "it,'s"]
    own, other = ",;" if separator == "comma" else ";,"
    file = io.StringIO()
    cells = [as_text(text, separator) for text in texts]
    csv.writer(file, delimiter=own, quoting=csv.QUOTE_ALL).writerow(["id", *cells])

    rows = csv.reader(io.StringIO(file.getvalue(), newline=""), delimiter=opened_with)
    assert [cell for row in rows for cell in row if re.match(r'[\s"]*[-=+@]', cell)] == []
    assert [re.sub(rf"(^|[{other}\t\r\n])'", r"\1", cell) for cell in cells] == texts


def test_a_cell_fits_in_excel():
    assert as_text("x" * 32_000) == "x" * 32_000
    assert as_text("x" * 32_001) == "x" * 32_000 + CUT
    assert as_text("x" + "😀" * 20_000) == "x" + "😀" * 15_999 + CUT
    assert as_text("\0" * 10_000).endswith(CUT)


async def test_an_export_that_breaks_off_does_not_look_whole(desk, monkeypatch):
    whole_rows, received = reports.rows, b""

    async def rows(database, selection, cursor, limit):
        if cursor is None:
            return await whole_rows(database, selection, cursor, 2)
        raise Unavailable("PostgreSQL", "it is shutting down")

    monkeypatch.setattr(reports, "rows", rows)
    with pytest.raises(httpx2.RemoteProtocolError):
        async with desk.http.stream("GET", "/export.csv", headers=desk.headers("root")) as response:
            async for chunk in response.aiter_bytes():
                received += chunk
    assert ids(rows_in(received)) == ["f", "e", BROKEN_OFF]

    Path("march.csv").write_text("earlier")
    export = "reviews", "export", "-o", "march.csv"
    failed = await asyncio.to_thread(
        invoke, *export, fails=True, env={"HANDRAIL_REVIEW_URL": desk.url, "HANDRAIL_USER": "root"}
    )
    assert failed.exit_code == 1 and "the export is incomplete" in failed.stderr
    assert [(path.name, path.read_text()) for path in Path().glob("march*")] == [
        ("march.csv", "earlier")
    ]


async def test_the_commands(desk, handrail):
    def reviews(*arguments):
        return handrail("reviews", *arguments, HANDRAIL_USER="root", TZ="Europe/Paris")

    march = ("--since", "March 2026", "--until", "31/03/2026")
    done = await reviews("export", *march, "--separator", "semicolon", "-o", "march.csv")
    assert ids(rows_in(Path("march.csv").read_bytes(), ";")) == [*"edcba"]
    assert "Exported 5 reviews." in done.stderr
    lines = (await reviews("export", "--json", "--decided-by", "sam")).stdout.splitlines()
    assert ids(map(json.loads, lines)) == ["d", "a"]
    listed = await reviews("list", "--admin", "--json", *march, "--tz", "UTC", "--policy", "other")
    assert ids(listed.json()) == ["f", "d"]
    approvals = ("--status", "approved", "--vote", "approved", "--outcome", "none")
    days = (await reviews("stats", "--by", "day", *approvals, "--json")).json()
    assert [(day["key"], day["count"]) for day in days["items"]] == [("2026-03-01", 2)]


def test_a_command_names_an_unclear_date():
    refused = invoke("reviews", "export", "--until", "1.2.2026", "--token", "t", fails=True)
    assert "Invalid value for '--until': '1.2.2026' is ambiguous" in refused.output


async def test_the_examples_in_the_manual(desk, prints):
    export, search, stats = examples_in("reports.md", "sh")

    await prints(f"export TZ=UTC HANDRAIL_USER=root; {export} {search}", desk)
    assert ids(rows_in(Path("approvals.csv").read_bytes())) == [*"cba"]
    assert [await prints(f"HANDRAIL_USER=root {stats}", desk)] == examples_in("reports.md", "text")
    manual = text_of("reports.md")
    assert [name for name in HEADINGS if f"`{name}`" not in manual] == []
