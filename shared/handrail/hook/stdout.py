"""Whether the hook's answer will be all that the client reads on standard output.

A client starts the hook through a shell, whose start-up files may print. The client then takes the
whole output for plain text, and goes on with the call as the model wrote it. What was printed has
left the pipe by now, but Linux counts the bytes that a process and its ended children have written.
"""

import os

_SHOW_A_CHILDS_COUNTS = "child_process.execFileSync('/bin/cat', ['/proc/self/io'])+''"


class Stdout:
    def __init__(self) -> None:
        """Make it before the hook writes, even to a socket."""
        self.written: int | None = None
        """By all the processes that share it. None wherever that cannot be known."""
        self._first = os.getpid()
        try:
            # At a terminal, a person is playing the client's part.
            if os.isatty(1):
                self.written = 0
            elif (writers := _writers()) <= {os.getpid(), os.getppid()}:
                self.written = sum(_written_in(_read(each, "io")) for each in writers)
                self._first = os.getppid() if os.getppid() in writers else os.getpid()
        except (OSError, KeyError, ValueError):
            pass

    def is_untouched(self) -> bool:
        return self.written == 0 or (self.written == 1 and _has_a_byte_from_node(self._first))


def _writers() -> set[int]:
    """The processes that share it. A start-up file's background job would be among them."""
    ours = os.readlink("/proc/self/fd/1")  # noqa: PTH115 - pathlib is slow to load
    processes = (int(name) for name in os.listdir("/proc") if name.isdigit())  # noqa: PTH208
    return {os.getpid(), *(each for each in processes if _link(each, "fd/1") == ours)}


def _has_a_byte_from_node(process: int) -> bool:
    """Whether Node.js itself wrote one byte from this process, before the program began.

    Some builds do that in each child, so this starts a child of the client's own build to see.
    """
    import subprocess

    try:
        client = int(_read(process, "stat").rpartition(")")[2].split()[1])
        if _link(client, "exe").rpartition("/")[2] not in ("node", "nodejs"):
            return False
        probe = [f"/proc/{client}/exe", "--print", _SHOW_A_CHILDS_COUNTS]
        return _written_in(subprocess.check_output(probe, env={}, text=True, timeout=20)) == 1
    except (OSError, KeyError, ValueError, subprocess.SubprocessError):
        return False


def _written_in(io: str) -> int:
    counts = dict(line.split(": ") for line in io.strip().splitlines())
    if counts["rchar"] == "0":
        raise ValueError("Every program reads as it starts, so this sandbox does not count")
    return int(counts["wchar"])


def _read(process: int, name: str) -> str:
    with open(f"/proc/{process}/{name}") as file:  # noqa: PTH123
        return file.read()


def _link(process: int, name: str) -> str:
    try:
        return os.readlink(f"/proc/{process}/{name}")  # noqa: PTH115
    except OSError:  # It has ended, or is another user's.
        return ""
