"""What the runner and a worker say to each other: JSON, each piece after its length."""

import socket
from collections.abc import Iterator
from typing import Any, Generic, TypeVar

import msgspec

MAX_BYTES = 256 * 1024**2
BYTES_AT_ONCE = 64 * 1024
_LENGTH = 4

T = TypeVar("T")


class Message(msgspec.Struct, tag=True, array_like=True, frozen=True):
    pass


class Load(Message, frozen=True):
    """The first order, which `Loaded` or `NotLoaded` answers."""

    entry: str
    folder: str
    import_path: list[str]
    log_level: str
    expose_errors: bool
    max_output_bytes: int
    max_facts_bytes: int
    max_json_depth: int


class Definition(msgspec.Struct, frozen=True):
    attributes: dict[str, Any]
    review_fault: str | None
    """Why no call of it can be reviewed."""
    homes: list[str]
    """The files that define or import it."""


class Loaded(Message, frozen=True):
    tools: list[Definition]
    files: list[str]
    """Those of its modules that lie in the folder."""


class NotLoaded(Message, frozen=True):
    cause: str


class Numbered(Message, frozen=True):
    """An order, or a report on the order of the same id."""

    id: int


class Check(Numbered, frozen=True):
    tool: str
    given: dict[str, Any]
    caller: str | None
    for_review: bool


class Complete(Numbered, frozen=True):
    tool: str
    given: dict[str, Any]
    caller: str | None


class Context(msgspec.Struct, array_like=True, frozen=True):
    user_id: str | None
    session_id: str
    tool_call_id: str
    idempotency_key: str
    groups: frozenset[str]
    agent: str | None
    access_token: str | None
    trace: str | None


class Run(Numbered, frozen=True):
    tool: str
    given: dict[str, Any]
    check_id: int
    was_kept: bool
    """Whether that check left `given` as it was, apart from defaults."""
    context: Context
    only_facts: bool
    begin_by: float | None
    """By the machine's monotonic clock. With it, the worker says `Begun` before it begins."""


class Cancel(Numbered, frozen=True):
    pass


class Checked(Numbered, frozen=True):
    data: dict[str, Any]
    is_kept: bool
    is_kept_but_for_defaults: bool


class Refused(Numbered, frozen=True):
    """By a `ToolError`, of which this is the output."""

    output: dict[str, Any]


class Raised(Numbered, frozen=True):
    kind: str
    text: str
    traceback: str


class Begun(Numbered, frozen=True):
    pass


class NotBegun(Numbered, frozen=True):
    cause: str


class Progressed(Numbered, frozen=True):
    message: str | None
    done: int | float | None
    total: int | float | None


class Ended(Numbered, frozen=True):
    output: dict[str, Any]
    success: bool


class Interrupted(Numbered, frozen=True):
    cause: str


Order = Check | Complete | Run | Cancel
Report = Checked | Refused | Raised | Begun | NotBegun | Progressed | Ended | Interrupted


def encode(message: Message) -> bytes:
    body = msgspec.json.encode(message)
    return len(body).to_bytes(_LENGTH) + body


class Reader(Generic[T]):
    def __init__(self, kinds: Any) -> None:
        self._decode = msgspec.json.Decoder(kinds).decode
        self._unread = bytearray()

    def wait_for_one(self, peer: socket.socket) -> T | None:
        """Blocks. None if the peer hangs up first."""
        while received := peer.recv(BYTES_AT_ONCE):
            for message in self.read(received):
                return message
        return None

    def read(self, received: bytes) -> Iterator[T]:
        """The messages that are now whole. Raises `ValueError` at anything else."""
        unread = self._unread
        unread += received
        while len(unread) >= _LENGTH:
            end = _LENGTH + int.from_bytes(unread[:_LENGTH])
            if end > MAX_BYTES:
                raise ValueError(f"a message is over {MAX_BYTES} bytes")
            if len(unread) < end:
                return
            body = unread[_LENGTH:end]
            del unread[:end]
            yield self._decode(body)
