"""Reading the event stream in RabbitMQ, with no gap that goes unnoticed.

A service writes a `Sink`, which says what to do with messages, and hands it to a `Follower`:

    broker = Broker(amqp_urls, stream_urls, name)
    follower = Follower(broker.open_log, sink, timeout=10, bookmark=stored)
    async with in_background(follower.follow):
        ...

- **Reading.** The follower gives the sink every message, in order, and connects again after a
  failure. A sink that must wait, as for a database, works in `take` and declines `take_at_once`.
  `Broker` reads by the stream protocol if it has `stream_urls`, and otherwise by AMQP.
- **Events.** `lines_of` splits messages into lines, each with its *position* in the stream.
  `read_event` checks a line and fills in its defaults. Events with one `identity_of` are repeats.
  Most lines may be pieces of text, which `plain_piece` reads far more cheaply.
- **Cursors.** `cursor_of(epoch, position)` is a cursor that any gateway accepts. The *epoch* is the
  stream's name. `Sink.go_live` receives it once the follower has caught up, so a sink that starts
  without a bookmark sees positions before it knows their epoch.
- **Going on after a restart.** Store `Follower.bookmark`, which msgspec can encode, together with
  `Sink.position`, and start the next follower and sink from the two.
- **Gaps.** If the stream was replaced, or retention removed unread messages, the follower calls
  `Sink.lose_place` and then `Sink.begin`. Earlier positions mean nothing from then on.

A follower also writes markers to the stream; `markers.py` says why. A marker may carry a notice
of an erasure (`notices.py`), and is always the last of the messages that `Sink.take` is given.
"""

from handrail_service.stream.cursors import cursor_of, locate, position_of
from handrail_service.stream.events import (
    InvalidEvent,
    Piece,
    identity_of,
    lines_of,
    plain_piece,
    read_event,
)
from handrail_service.stream.follower import LONGEST_TICK, Follower, Sink
from handrail_service.stream.log import Broker, Log, OpenLog
from handrail_service.stream.markers import Bookmark
from handrail_service.stream.message import Message

__all__ = [
    "LONGEST_TICK",
    "Bookmark",
    "Broker",
    "Follower",
    "InvalidEvent",
    "Log",
    "Message",
    "OpenLog",
    "Piece",
    "Sink",
    "cursor_of",
    "identity_of",
    "lines_of",
    "locate",
    "plain_piece",
    "position_of",
    "read_event",
]
