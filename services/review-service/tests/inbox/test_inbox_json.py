"""The page's own JSON parser and writer, against Python's."""

import json
import shutil
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

import handrail_review.inbox

SCRIPT = """
import { readFileSync } from "node:fs";
const { parse, pretty } = await import(process.argv[2]);
function again(text) {
  try { return pretty(parse(text, { typed: true })); } catch { return null; }
}
console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(again)));
"""
KEYS = st.text() | st.sampled_from(["2", "1", "__proto__", "constructor"])
NUMBERS = st.integers(-(10**60), 10**60) | st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner),
)
REFUSED = [
    *["", "01", "1.", "+1", "NaN", "[1,]", "[1 2]", "{a:1}", '{"a":1,}', '"a', '"\\x"', '"\n"'],
    *["1 1", "nul", '{"a":1,"a":1}', "1e400", "1e-400", "0.10000000000000000001"],
    "[" * 252 + "]" * 252,
]


async def test_any_value_comes_back_the_same_and_what_would_not_is_refused(node, tmp_path):
    values = [json.loads("[" * 251 + "]" * 251)]

    @settings(max_examples=150, derandomize=True, deadline=None, database=None)
    @given(VALUES)
    def collect(value):
        values.append(value)

    collect()
    source = Path(handrail_review.inbox.__file__).with_name("static") / "payload"
    folder = shutil.copytree(source, tmp_path / "payload")
    (folder / "package.json").write_text('{"type": "module"}')
    texts = [json.dumps(value, ensure_ascii=False) for value in values]

    result = await node(SCRIPT, (folder / "json.js").as_uri(), input=json.dumps(texts + REFUSED))

    written, refused = result.json()[: len(texts)], result.json()[len(texts) :]
    assert [json.dumps(json.loads(text), ensure_ascii=False) for text in written] == texts
    assert refused == [None] * len(REFUSED)
