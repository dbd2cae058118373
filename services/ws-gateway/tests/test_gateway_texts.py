"""What a gateway keeps of steps' text, and how a client puts pieces together."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import to_builtins

from gateway_support import node_event, piece
from handrail.models import WSPush
from handrail.subscriber.text import RunText
from handrail_gateway.channels import TEXT
from handrail_gateway.texts import MAX_STEP_BYTES, SILENT_SECONDS, STEP_OVERHEAD, Texts
from handrail_service.stream import Piece, plain_piece, read_event

KIB = 1024


def add(texts, *arguments, **more):
    made = Piece(**piece(*arguments, **more))
    return texts.add((TEXT, made.user_id, made.graph_exec_id), made)


def so_far(texts, user="alice"):
    held = (step.after(0) for step in texts.of((TEXT, user, "run")))
    return [(each.offset, each.text) for each in held]


def read(client, news):
    push = WSPush(method="text_delta", data=to_builtins(news), cursor="")
    return client.take(push)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.text("aé😀\n", min_size=1, max_size=20), st.data())
def test_whenever_a_client_joins_and_whatever_is_sent_twice_it_has_the_text(whole, data):
    texts, client, end = Texts(2**20, 2**20), None, 0
    while end < len(whole):
        offset, end = data.draw(st.integers(0, end)), data.draw(st.integers(end + 1, len(whole)))
        news = add(texts, offset, whole[offset:end], event_id=f"at-{offset}")
        if client is None or data.draw(st.booleans()):
            client = data.draw(st.sampled_from([client or RunText(), RunText()]))
            (step,) = texts.of((TEXT, "alice", "run"))
            news = step.after(0)
        assert read(client, news) == whole[:end]
        assert add(texts, offset, whole[offset:end], event_id=f"at-{offset}") is None


def test_offset_0_starts_again_and_a_hole_loses_the_start():
    texts, client = Texts(2**20, 2**20), RunText()
    seen = [read(client, add(texts, *each)) for each in [(0, "One"), (0, "Tw"), (5, "x"), (6, "y")]]

    assert [(text, text.partial) for text in seen] == [
        ("One", False),
        ("Tw", False),
        ("x", True),
        ("xy", True),
    ]
    assert so_far(texts) == [(5, "xy")]


def test_a_step_keeps_its_last_mebibyte_in_whole_characters():
    texts, count = Texts(2**30, 2**30), MAX_STEP_BYTES // 4
    add(texts, 0, "😀" * count)
    assert so_far(texts) == [(0, "😀" * count)]

    assert add(texts, count, "!").text == "!"

    assert so_far(texts) == [(1, "😀" * (count - 1) + "!")]
    assert texts.size == MAX_STEP_BYTES - 3 + STEP_OVERHEAD


def test_an_agent_over_its_users_limit_loses_only_its_own_text():
    texts = Texts(2**30, 100 * KIB)
    add(texts, 0, "x" * 10 * KIB, agent="quiet")
    add(texts, 0, "y" * 88 * KIB, agent="loud")
    assert texts.cuts == 0

    add(texts, 88 * KIB, "y", agent="loud")
    assert so_far(texts) == [(0, "x" * 10 * KIB), (88 * KIB + 1, "")]

    for number in range(1000):
        add(texts, 0, "", step=f"step-{number}", agent="loud")
        assert texts.size <= 100 * KIB
    assert so_far(texts)[0] == (0, "x" * 10 * KIB)


def test_a_full_gateway_takes_from_the_user_who_holds_the_most():
    texts = Texts(100 * KIB, 2**30)
    add(texts, 0, "x" * 80 * KIB, user="loud")
    for number in range(10):
        add(texts, 0, "y" * KIB, user=f"user{number}")

    assert so_far(texts, "loud") == [(80 * KIB, "")]
    assert all(so_far(texts, f"user{number}") == [(0, "y" * KIB)] for number in range(10))


def test_text_goes_with_its_own_agents_last_event_or_after_ten_silent_minutes():
    texts = Texts(2**20, 2**20)
    add(texts, 0, "Ours")
    add(texts, 0, "Theirs", agent="other")
    texts.follow(node_event(status="REVIEW"))
    texts.follow(node_event(status="FAILED", agent="other"))
    texts.mark_time(1000)
    texts.mark_time(1000 + SILENT_SECONDS - 10)
    add(texts, 4, "!")
    texts.mark_time(2000)
    texts.mark_time(2000 + SILENT_SECONDS - 10)
    assert so_far(texts) == [(0, "Ours!")]

    texts.mark_time(2000 + SILENT_SECONDS)

    assert (so_far(texts), texts.size, texts.held_for(bool)) == ([], 0, [])


def test_pieces_that_come_again_after_their_end_are_dropped_until_the_step_begins_again():
    texts = Texts(2**20, 2**20)
    add(texts, 0, "One", event_id="first")
    texts.follow(node_event(status="COMPLETED"))

    texts.follow(node_event(status="RUNNING"), is_repeat=True)
    assert [add(texts, 0, "One", event_id="first"), add(texts, 2, "e")] == [None, None]
    assert add(texts, 2, "e", agent="other").text == "e"

    assert add(texts, 0, "Tw", event_id="second").text == "Tw"
    assert add(texts, 2, "o").text == "o"
    texts.follow(node_event(status="FAILED"))
    texts.follow(node_event(status="RUNNING"))
    assert add(texts, 2, "ree").text == "ree"


def test_an_oversized_piece_leaves_only_its_place():
    line = json.dumps(piece(5, "é" * 1000)).encode()

    assert plain_piece(line, 1000) is None
    assert read_event(line, 1000) == piece(1005, "", truncated=True)
