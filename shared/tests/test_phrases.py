"""What counts as a mention."""

import json

import pytest

from handrail_service.mentions.phrase import Phrase

MENTIONS = [
    ("cust-7", "Refund CUST-7."),
    ("cust-7", "cust-77 and cust-7"),
    ("cust-7", "invoice_cust-7.pdf"),
    ("cust-7", {"cust-7": "as a key"}),
    ("4711", {"customer": [4711]}),
    ("  Jane   Doe ", "Dear\njane\u00a0DOE,"),
    ("Jane Doe", "Jane\r\n\tDoe"),
    ("José Núñez", "JOSE\u0301 NU\u0301N\u0303EZ"),
    ("Straße", "STRASSE 5"),
    ("ibrahim", "İBRAHİM"),
    ("O'Brien", "O\u2019Brien"),
    ("jane@example.org", "ja\u200bne@example.org"),
    ("jane+x@example.org", "<Jane+X@Example.org>"),
    ("jane@example.org", "联系jane@example.org谢谢"),
    ("田中", "田中様へ"),
    ("𠮷田", "to 𠮷田"),
    ('"Bo" \\ Li', 'a "bo" \\ li\0'),
    ("nancy", "C:\\nancy"),
    ("a/b", '"a\\/b"'),
    ("jane@example.org", "Write to jane@example.org."),
    (" <jane@example.org>. ", {"to": "jane@example.org"}),
    ("“Jane Doe”,\n", "Jane Doe wrote"),
    ("(030) 1234", "Call (030) 1234"),
    ("Jane Doe", "Jane\0Doe"),
    ("jane@example.org", "\u2709\ufe0fjane@example.org"),
    ("Jane Doe", "Jane Doe¹"),
    ("4711", "Заказ №4711"),
    ("Παΐσιος", "Παΐσιος".upper()),
    ("jane@example.org", "\x1b[01;31m\x1b[Kjane\x1b[m@example.org"),
    ("jane@example.org", "https://example.org/?q=from%20jane%40example.org"),
    ("Zoë Doe", "/find?name=Zo%C3%AB+Doe"),
    ("Zoë O'Brien", "<p>Zo&euml;&nbsp;O&#39;Brien</p>"),
    ("a%20b", "é a%20b &#" + "9" * 5000 + ";"),
]
NO_MENTIONS = [
    ("cust-7", "cust-77"),
    ("cust-7", "xcust-7"),
    ("cust-7", "cust-7é"),
    ("Ann", "Joanna's annual plan"),
    ("a.c", "abc"),
    ("Jane Doe", ["Jane", "Doe"]),
    ("राम", "रामा"),
    ("Jose", "Jose\u0301"),
    ("null", None),
    ("true", [True]),
]


@pytest.mark.parametrize(("text", "value"), MENTIONS, ids=lambda each: ascii(each)[:30])
def test_a_mention_is_found_at_any_depth_of_escaping(text, value):
    for _ in range(4):
        assert Phrase(text).is_in(value)
        assert Phrase(text).is_in_text(json.dumps(value, ensure_ascii=False))
        value = json.dumps(value)
        assert Phrase(text).is_in_text(value)


@pytest.mark.parametrize(("text", "value"), NO_MENTIONS)
def test_a_part_of_a_word_is_no_mention(text, value):
    assert not Phrase(text).is_in(value)
