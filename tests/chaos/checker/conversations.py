"""What a chat needs: its text whole, and to be woken when its call has ended."""

from tests.chaos.cast import FINAL
from tests.chaos.checker.kinds import Kind
from tests.chaos.evidence import grouped


def texts(evidence, _):
    """A socket gets the text from its start, each piece once, and all of it before the end."""
    for chat in evidence.notes("chat"):
        for frames in chat["connections"]:
            so_far = ""
            for frame in frames:
                if "whole" in frame:
                    is_true = frame["whole"] == [chat["text"]] and so_far in ("", chat["text"])
                else:
                    is_next = frame["offset"] == len(so_far)
                    is_true = is_next and chat["text"].startswith(so_far + frame["text"])
                if not is_true:
                    yield Kind.TEXT, f"{chat['id']}: a page had {so_far!r}, and then got {frame}"
                    break
                so_far += frame.get("text", "")


def resumes(evidence, calls):
    """Each call's own agent, and no other, handles a message about it once it has ended."""
    handled = grouped(evidence.notes("resumed"), "id")
    for call in calls:
        was_told_to_wait = any(each["type"].startswith("operation_") for each in call.outputs)
        if call.resume_queue and was_told_to_wait and call.status in FINAL and not handled[call.id]:
            yield Kind.RESUME, f"{call}: it has ended, and no worker was woken"
        for note in handled[call.id]:
            if note["agent"] != call.agent:
                yield Kind.RESUME, f"{call}: it is {call.agent}'s, and woke {note['agent']}"
            elif note["found"] not in FINAL:
                yield Kind.RESUME, f"{call}: it woke its worker while it was {note['found']}"
