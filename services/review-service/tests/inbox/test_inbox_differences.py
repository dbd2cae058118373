"""The page's reading of numbers, and its differences, run in Node."""

import json
import random
from pathlib import Path

import pytest

import handrail_review.inbox

STATIC = Path(handrail_review.inbox.__file__).with_name("static")
SCRIPT = """
import { readFileSync } from "node:fs";
const load = (name) => import(`${process.argv[2]}/${name}.js`);
const modules = ["payload/align", "payload/diff", "payload/json", "edit/numbers", "edit/draft",
  "edit/merging"];
const { alignWords, differences, parse, stringify, readNumber, draftFrom, valueIn, merged } =
  Object.assign({}, ...(await Promise.all(modules.map(load))));
const exact = (value) => parse(JSON.stringify(value));
const side = (pieces, name) => pieces.map((piece) => piece[name]).join("");
const run = {
  number(typed, isWhole) {
    try { return readNumber(typed, isWhole); } catch (error) { return error.readings ?? null; }
  },
  rows: (before, after) =>
    differences(exact(before), exact(after)).map((found) =>
      [found.after === undefined ? "-" : found.before === undefined ? "+" : "~", ...found.path]),
  merge(...given) {
    const [base, mine, theirs] = given.map(exact);
    return JSON.parse(stringify(valueIn(merged(base, draftFrom(base, mine), theirs))));
  },
  words(before, after) {
    const pieces = alignWords(before, after);
    const changed = pieces.filter((piece) => !piece.kept);
    const isTrue = pieces.every((piece) => !piece.kept || piece.before === piece.after);
    return [isTrue && side(pieces, "before") === before && side(pieces, "after") === after,
      changed.length];
  },
}[process.argv[3]];
console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map((given) => run(...given))));
"""
NUMBERS = {
    **dict.fromkeys(["1,200.50", "1.200,50", "1 200,50", "1'200.50", "1\u202f200.50"], "1200.50"),
    "40,5": "40.5",
    " +40 ": "40",
    "\u22125": "-5",
    ".5": "0.5",
    "5.": "5",
    "007": "7",
    "1,200,000": "1200000",
    "1,20,000": "120000",
    "0.125": "0.125",
    "1234,567": "1234.567",
    "1.200": ["1.200", "1200"],
    "-1,200": ["-1200", "-1.200"],
    "1e3": "1e3",
    **dict.fromkeys(["", "-", ".", "1,2,3", "1 2", "1.2.3", "12,00.5", "€5", "5k", "NaN", "1_0"]),
}
ROWS = [{"sku": f"part-{n}", "n": n} for n in range(200)]


@pytest.fixture
def in_node(recent_node, run, tmp_path):
    (script := tmp_path / "script.mjs").write_text(SCRIPT)

    async def in_node(name, cases):
        given = json.dumps(cases)
        return (await run(recent_node, script, STATIC.as_uri(), name, input=given)).json()

    return in_node


def test_the_copies_of_libraries_are_the_pinned_packages(node_modules):
    vendor = STATIC / "vendor"
    copies = {path.relative_to(vendor) for path in vendor.glob("*/**/*") if path.is_file()}
    assert {Path("diff/LICENSE"), Path("preact/LICENSE"), Path("diff/diff/array.js")} <= copies
    renamed = {"preact.js": "dist/preact.mjs", "hooks.js": "hooks/dist/hooks.mjs"}
    for copy in copies:
        package, file = copy.parts[0], Path(*copy.parts[1:])
        source = renamed.get(file.name, Path("libesm" if file.suffix else "", file))
        original = (node_modules / package / source).read_bytes()
        expected = original.replace(b'from"preact"', b'from"./preact.js"')
        assert (vendor / copy).read_bytes() == expected, copy
        version = json.loads((node_modules / package / "package.json").read_text())["version"]
        assert f"/{package}) {version}," in (vendor / "README.md").read_text()


async def test_a_number_is_read_as_it_was_meant_asked_about_or_refused(in_node):
    read = await in_node("number", [[typed, False] for typed in NUMBERS])
    assert dict(zip(NUMBERS, read, strict=True)) == NUMBERS
    whole = await in_node("number", [[typed, True] for typed in ("1.200", "3.0", "1,000", "2,5")])
    assert whole == ["1200", "3", ["1000", "1"], None]


async def test_rows_are_lined_up_before_they_are_compared(in_node):
    cases = [
        (ROWS[1:], [["-", 0]]),
        ([{"sku": "new"}, *ROWS], [["+", 0]]),
        ([ROWS[1] | {"n": 9}, *ROWS[2:]], [["-", 0], ["~", 0, "n"]]),
        ([*ROWS[1:], ROWS[0]], [["-", 0], ["+", 199]]),
        ([dict(reversed(row.items())) for row in ROWS], []),
    ]
    found = await in_node("rows", [[ROWS, after] for after, _ in cases])
    assert found == [expected for _, expected in cases]


async def test_a_changed_row_is_paired_by_what_tells_rows_apart(in_node):
    a, b, c, d, e = ({"sku": sku, "qty": 1, "price": 5, "unit": "box"} for sku in "abcde")
    many = [{"sku": f"part-{n}", "n": n} for n in range(5000)]
    cases = [
        (
            [a, b, c, d],
            [a | {"qty": 2}, c | {"qty": 3}, e, d],
            [["~", 0, "qty"], ["-", 1], ["~", 1, "qty"], ["+", 2]],
        ),
        ([a, b], [b | {"qty": 2, "price": 6}], [["-", 0], ["~", 0, "qty"], ["~", 0, "price"]]),
        ([a, b], [a, b | {"sku": "x"}], [["~", 1, "sku"]]),
        ([[1, "a"], [2, "b"]], [[3, "b"]], [["-", 0], ["~", 0, 0]]),
        ([1, 1, 2, 3], [1, 1, 9, 3, 4], [["~", 2], ["+", 4]]),
        (
            many,
            [row | {"n": row["n"] + 1} for row in many[1:]],
            [["-", 0], *(["~", n, "n"] for n in range(4999))],
        ),
    ]
    assert await in_node("rows", [case[:2] for case in cases]) == [case[2] for case in cases]


async def test_two_peoples_edits_of_a_list_are_merged_row_by_row(in_node):
    a, b, c, new, other = ROWS[:5]
    mine, theirs = b | {"n": 70}, a | {"n": 90}
    cases = [
        ([a, mine, c], [theirs, b, c], [theirs, mine, c]),
        ([a, mine, c], [new, b, c, other], [new, mine, c, other]),
        ([a, mine, c], [a, b | {"memo": "x"}, c], [a, mine | {"memo": "x"}, c]),
        ([a, mine, c], [a, b | {"n": 5}, c], [a, mine, c]),
        ([a, mine, c], [a, c], [a, mine, c]),
        ([b, c], [theirs, b], [b]),
        ([a, b, c, new], [a, b, c, other], [a, b, c, other, new]),
        # No row is doubled, whether both added it or one moved it.
        ([a, b, c, new], [theirs, b, c, new], [theirs, b, c, new]),
        ([theirs, b, c], [b, c, a], [b, c, theirs]),
        ([c, a, b], [a, mine, c], [c, a, mine]),
    ]
    merged = await in_node("merge", [[[a, b, c], *case[:2]] for case in cases])
    assert merged == [case[2] for case in cases]
    # Removing a value does not remove the one that a colleague has put in its place.
    plain = [[list("abc"), list("ac"), list(theirs)] for theirs in ("axc", "xbc")]
    assert await in_node("merge", plain) == [list("axc"), list("xc")]


async def test_words_account_for_every_character_even_when_time_runs_out(in_node):
    chance = random.Random(1)
    parts = ["a", "bc", " ", "\r\n", "\n", "1,5", "👩\u200d👧", "漢", "\ud83d", "\0", "e\u0301"]

    def text(length):
        return "".join(chance.choices(parts, k=length))

    long = text(300_000)
    small = [[text(20), text(20)] for _ in range(200)]
    # Lining up the last pair in full would take hours.
    cases = [*small, [f"{long} old", f"{long} new"], [long, text(300_000)]]
    found = await in_node("words", cases)
    assert all(is_whole for is_whole, _ in found)
    assert [changes for _, changes in found[-2:]] == [1, 1]
