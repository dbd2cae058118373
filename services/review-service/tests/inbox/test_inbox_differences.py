"""The page's reading of numbers, and its differences, run in Node."""

import json
import random
import shutil
from pathlib import Path

import pytest

import handrail_review.inbox

STATIC = Path(handrail_review.inbox.__file__).with_name("static")
SCRIPT = """
import { readFileSync } from "node:fs";
const load = (name) => import(`${process.argv[2]}/payload/${name}.js`);
const [{ alignWords }, { differences }, { parse }, { readNumber }] = await Promise.all(
  ["align", "diff", "json", "numbers"].map(load),
);
const side = (pieces, name) => pieces.map((piece) => piece[name]).join("");
const run = {
  number(typed, isWhole) {
    try { return readNumber(typed, isWhole); } catch (error) { return error.readings ?? null; }
  },
  rows: (before, after) =>
    differences(parse(JSON.stringify(before)), parse(JSON.stringify(after))).map((found) =>
      [found.after === undefined ? "-" : found.before === undefined ? "+" : "~", ...found.path]),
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
def in_node(node, tmp_path):
    folder = shutil.copytree(STATIC, tmp_path / "static")
    (folder / "package.json").write_text('{"type": "module"}')

    async def in_node(name, cases):
        return (await node(SCRIPT, folder.as_uri(), name, input=json.dumps(cases))).json()

    return in_node


def test_the_copy_of_the_diff_library_is_the_pinned_package(node_modules):
    package, copy = node_modules / "diff", STATIC / "vendor/diff"
    files = [path.relative_to(copy) for path in copy.rglob("*") if path.is_file()]
    assert {Path("LICENSE"), Path("diff/array.js")} <= set(files)
    for file in files:
        original = package / ("libesm" if file.suffix else "") / file
        assert (copy / file).read_bytes() == original.read_bytes(), file
    version = json.loads((package / "package.json").read_text())["version"]
    assert f" {version}," in (STATIC / "vendor/README.md").read_text()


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
