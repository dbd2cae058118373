"""The page's own JSON parser and writer, against Python's."""

import json
import math
import random
import shutil
import struct
from pathlib import Path

import handrail_review.inbox

SCRIPT = """
import { readFileSync } from "node:fs";
const { parse, pretty } = await import(process.argv[2]);
function again(text) {
  try { return pretty(parse(text, { typed: true })); } catch { return null; }
}
console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(again)));
"""
CHARACTERS = 'au0 "\\/,:[]{}\0\x1f\x7f\r\n\té\u00a0\u2028\u202e\ufeff漢👩\U000e0041\U0010ffff'
KEYS = ["2", "1", "__proto__", "constructor"]
ODD_VALUES = [None, True, False, 0, -0.0, 1.0, 0.1, 1e21, 5e-324, 2**53 + 1, 1.7976931348623157e308]
REFUSED = [
    *["", "01", "1.", "+1", "NaN", "[1,]", "[1 2]", "{a:1}", '{"a":1,}', '"a', '"\\x"', '"\n"'],
    *["1 1", "nul", '{"a":1,"a":1}', "1e400", "1e-400", "0.10000000000000000001"],
    "[" * 252 + "]" * 252,
]


def some_value(chance, depth=0):
    def text():
        return "".join(chance.choices(CHARACTERS, k=chance.randrange(8)))

    (double,) = struct.unpack("d", chance.randbytes(8))
    whole = chance.choice([-1, 1]) * chance.getrandbits(chance.randrange(200))
    plain = [text(), whole, double if math.isfinite(double) else 0.5, chance.choice(ODD_VALUES)]
    if depth == 3 or chance.random() < 0.4:
        return chance.choice(plain)
    parts = [some_value(chance, depth + 1) for _ in range(chance.randrange(5))]
    return chance.choice([parts, {chance.choice([text(), *KEYS]): part for part in parts}])


async def test_any_value_comes_back_the_same_and_what_would_not_is_refused(node, tmp_path):
    chance = random.Random(1)
    values = [json.loads("[" * 251 + "]" * 251), *(some_value(chance) for _ in range(500))]
    source = Path(handrail_review.inbox.__file__).with_name("static") / "payload"
    folder = shutil.copytree(source, tmp_path / "payload")
    (folder / "package.json").write_text('{"type": "module"}')
    texts = [json.dumps(value, ensure_ascii=False) for value in values]

    result = await node(SCRIPT, (folder / "json.js").as_uri(), input=json.dumps(texts + REFUSED))

    written, refused = result.json()[: len(texts)], result.json()[len(texts) :]
    assert [json.dumps(json.loads(text), ensure_ascii=False) for text in written] == texts
    assert refused == [None] * len(REFUSED)
