"""The gateway's settings."""

from pydantic import ByteSize, PositiveInt

from handrail_service.configuration.settings import (
    Duration,
    ServiceSettings,
    Settings,
    Size,
    StreamSettings,
)


class SocketLimits(Settings):
    max_sockets: PositiveInt = 50_000
    """Open sockets in one process. Further ones are closed with 1013."""
    max_sockets_per_user: PositiveInt = 64
    """The same for one user."""
    max_subscriptions_per_socket: PositiveInt = 1000
    """A further subscription gets an error frame."""
    max_frame_bytes: Size = ByteSize(64 * 1024)
    """A client that sends a larger frame is closed with 1009."""
    max_frames_per_second: PositiveInt = 100
    """A client that sends faster is closed with 1013."""
    max_frame_burst: PositiveInt = 2000
    """Frames that may come at once within that rate."""
    max_unsent_bytes_per_socket: Size = ByteSize(8 * 1024**2)
    """A socket that has more than this waiting to be sent is closed with 4008, unless it catches up
    within a second and before its next frame."""
    max_unsent_bytes: Size = ByteSize(512 * 1024**2)
    """Over this in one process, sockets are closed with 4008, slowest first."""
    sign_in_timeout: Duration = 5
    """A socket that has not signed in by then is closed with 4001."""
    resume_timeout: Duration = 10
    """How long a replay waits for the replica to catch up with the stream, before a close with
    1013."""
    stall_timeout: Duration = 30
    """How long a client may leave a piece of a replay, or a close frame, unread."""


class GatewaySettings(ServiceSettings, StreamSettings, SocketLimits):
    ping_interval: Duration = 20
    """How often a socket is pinged. It has twice as long to answer."""
    max_text_bytes: Size = ByteSize(128 * 1024**2)
    """The text of running steps that one process keeps for new subscriptions, counting 1 KiB more
    for each step. Whoever holds the most loses theirs first."""
    max_text_bytes_per_user: Size = ByteSize(16 * 1024**2)
    """The same for one user. The agent that holds the most loses its text first."""
    socket_compression: bool = False
    """Saves bytes, but each frame must then be built separately for each socket."""
    direct_writes: bool = True
    """Writes frames straight to the connection. With `false`, they go through ASGI."""
