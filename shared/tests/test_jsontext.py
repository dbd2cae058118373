from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from handrail import jsontext
from handrail.errors import InvalidData

json_values = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


def test_integers_key_order_and_nul_survive():
    text = b'{"z":9007199254740993,"a":-123456789012345678901234567890,"n":"a\\u0000b","1":1.5}'
    assert jsontext.dumps(jsontext.loads(text)) == text


@settings(derandomize=True, deadline=None)
@given(json_values)
def test_any_value_comes_back_as_it_went(value):
    back = jsontext.loads(jsontext.dumps(jsontext.plain(value)))
    assert repr(back) == repr(value)
    assert jsontext.digest(back) == jsontext.digest(value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b'{"a": NaN}', "NaN"),
        (b"[-Infinity]", "Infinity"),
        (b"1e999", "Infinity"),
        (b'"\\ud800"', "lone surrogate"),
        (b'{"\\udc00": 1}', "lone surrogate"),
        (b'"\xed\xa0\x80"', "lone surrogate"),
        (b'"\xff"', "utf-8"),
        (b'{"a": 1', "line 1 column 8"),
        (b"", "Expecting value"),
        (b"[" * 100_000, "deeper than 64"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_what_cannot_be_kept_is_refused_by_name(text, cause):
    with pytest.raises(InvalidData, match=cause):
        jsontext.loads(text)


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        ({"a": float("nan")}, "NaN"),
        ([float("inf")], "Infinity"),
        (["\ud800"], "lone surrogate"),
        ({"\ud800": 1}, "lone surrogate"),
        ({"a": object()}, "Not representable"),
    ],
)
def test_a_callers_value_is_refused_by_name(value, cause):
    with pytest.raises(InvalidData, match=cause):
        jsontext.plain(value)


def test_a_callers_decimals_and_dates_become_text():
    assert jsontext.plain((Decimal("10.10"), date(2026, 1, 2))) == ["10.10", "2026-01-02"]


def test_depth_at_the_limit_and_past_it():
    assert jsontext.loads("[" * 63 + '{"a":1},[]' + "]" * 63)
    with pytest.raises(InvalidData, match="deeper than 64"):
        jsontext.loads("[" * 64 + "{}" + "]" * 64)


def test_brackets_in_text_are_not_depth():
    assert jsontext.loads('"' + "[" * 500 + '"') == "[" * 500


def test_digits_at_the_limit_and_past_it():
    assert jsontext.dumps(jsontext.loads("9" * 4300)) == b"9" * 4300
    with pytest.raises(InvalidData, match="4300 digits"):
        jsontext.loads("9" * 4301)
    with pytest.raises(InvalidData, match="4300 digits"):
        jsontext.plain([10**4300])


@pytest.mark.parametrize(
    ("left", "right", "equal"),
    [
        ({"a": 1, "b": 2}, {"b": 2, "a": 1}, True),
        ([10], [10.0], True),
        ({"a": True}, {"a": 1}, False),
        ([0], [False], False),
        (9007199254740993, 9007199254740992.0, False),
        ("1", 1, False),
        ([1, 2], [2, 1], False),
    ],
)
def test_equality_as_json(left, right, equal):
    assert jsontext.same(left, right) is equal
    assert (jsontext.digest(left) == jsontext.digest(right)) is equal
