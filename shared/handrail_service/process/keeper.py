"""Runs a command confined, and ends all that it started when it or our parent ends.

    python -I -S keeper.py PARENT_ID COMMAND...

It is a process of its own so that it can act whatever state the command is in. It uses only the
standard library, and so stays small.
"""

import ctypes
import os
import signal
import struct
import sys
from contextlib import suppress

END = signal.SIGUSR1
"""Kills the command and its descendants. SIGKILL would leave nobody to do that."""
SECONDS_BETWEEN_LOOKS = 0.25

_IS_LINUX = sys.platform == "linux"
_SET_PDEATHSIG, _SET_DUMPABLE, _SET_CHILD_SUBREAPER, _SET_NO_NEW_PRIVS = 1, 4, 36, 38
_DROP_CAPABILITY, _SYS_ADMIN, _PERFMON = 24, 21, 38
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_ASK_VERSION = _PATH_BENEATH = 1
_MOVE_FILES = 1 << 13

_libc = ctypes.CDLL(None, use_errno=True)


def has_landlock() -> bool:
    # We need version 2, since version 1 always forbids moving a file to another folder.
    with suppress(OSError):
        return _IS_LINUX and _call("syscall", _CREATE_RULESET, 0, 0, _ASK_VERSION) >= 2
    return False


def set_readable(is_readable: bool) -> None:
    """Whether other processes of our user may read our memory and environment."""
    _control(_SET_DUMPABLE, is_readable)


def _enter_landlock() -> None:
    """No process can look into one outside its domain. This domain forbids no use of a file."""
    handled = struct.pack("Q", _MOVE_FILES)
    rules = _call("syscall", _CREATE_RULESET, handled, len(handled), 0)
    root = os.open("/", os.O_RDONLY)
    _call("syscall", _ADD_RULE, rules, _PATH_BENEATH, struct.pack("=Qi", _MOVE_FILES, root), 0)
    # Drop the two capabilities by which root could read other processes despite Landlock.
    with suppress(OSError):
        _control(_DROP_CAPABILITY, _SYS_ADMIN)
        _control(_DROP_CAPABILITY, _PERFMON)
    _control(_SET_NO_NEW_PRIVS, 1)
    _call("syscall", _RESTRICT_SELF, rules, 0)


def _control(option: int, value: int) -> None:
    if _IS_LINUX:
        _call("prctl", option, value, 0, 0, 0)


def _call(function: str, *arguments: int | bytes) -> int:
    words = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    if (result := int(getattr(_libc, function)(*words))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def _become(command: list[str]) -> None:
    os.setpgid(0, 0)
    _control(_SET_PDEATHSIG, signal.SIGKILL)
    # Otherwise root owns our files in /proc, and the write below fails.
    set_readable(True)
    # When memory runs out, the kernel takes this process before the service.
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:  # noqa: PTH123
        score.write("1000")
    if has_landlock():
        _enter_landlock()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    os.execvp(command[0], command)


def _keep(parent: int, child: int) -> int:
    def send(number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child, number)

    def look(*_: object) -> None:
        if os.getppid() != parent:
            send(signal.SIGKILL)

    # The child makes the same call. Whichever comes first creates the process group.
    with suppress(OSError):
        os.setpgid(child, child)
    # Whoever talks to the command must see its pipes close when it closes them.
    os.closerange(0, 2)
    os.closerange(3, os.sysconf("SC_OPEN_MAX"))
    signal.signal(END, lambda *_: send(signal.SIGKILL))
    signal.signal(signal.SIGTERM, lambda *_: send(signal.SIGTERM))
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGALRM, look)
    signal.setitimer(signal.ITIMER_REAL, SECONDS_BETWEEN_LOOKS, SECONDS_BETWEEN_LOOKS)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    while (ended := os.wait())[0] != child:
        pass
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals())
    send(signal.SIGKILL)
    _end_orphans()
    status = os.waitstatus_to_exitcode(ended[1])
    return status if status >= 0 else 128 - status


def _end_orphans() -> None:
    """On Linux we inherit those that left the group, a generation at a time."""
    with suppress(OSError):  # It ends when we have no child left.
        while True:
            if not os.waitpid(-1, os.WNOHANG)[0]:
                for name in filter(_is_our_child, os.listdir("/proc")):  # noqa: PTH208
                    os.kill(int(name), signal.SIGKILL)
                os.wait()


def _is_our_child(name: str) -> bool:
    with suppress(OSError), open(f"/proc/{name}/stat", "rb") as stat:  # noqa: PTH123
        return name.isdigit() and int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid()
    return False


def main(parent: int, command: list[str]) -> int:
    signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals())
    _control(_SET_CHILD_SUBREAPER, 1)
    if child := os.fork():
        return _keep(parent, child)
    try:
        _become(command)
    except OSError as error:
        print(f"Cannot run {command[0]}: {error.strerror}", file=sys.stderr, flush=True)
    return 127


if __name__ == "__main__":
    os._exit(main(int(sys.argv[1]), sys.argv[2:]))
