"""The program that forks tools' workers for tool_workers.py, until its standard input closes.

For each it is sent three files: a socket for its folder, variables, id and exit status; the
worker's socket to its runner; and where it is to print.
"""

import gc
import json
import os
import signal
import socket
import time

from handrail.tools import tool
from handrail_service.process import keeper
from handrail_tools.python_tools.inside.main import main


class _NoExec(BaseException):
    """Unwinds to the top, where a keeper's child would have started Python."""


def _serve(orders):
    while (order := socket.recv_fds(orders, 1, 3))[0]:
        if not os.fork():
            return order[1]
        for file in order[1]:
            os.close(file)
    raise SystemExit


def _leave_one_to_report(news):
    """Only a parent can learn how a process ended. It is the child that returns."""
    # Until the keeper is ready for it, its signal would kill it and nothing else.
    signal.pthread_sigmask(signal.SIG_BLOCK, [keeper.END])
    if not (child := os.fork()):
        return news.close()
    os.closerange(0, news.fileno())
    os.closerange(news.fileno() + 1, 256)
    try:
        news.sendall(child.to_bytes(4))
        news.sendall(os.waitstatus_to_exitcode(os.wait()[1]).to_bytes(4, signed=True))
    finally:
        os._exit(0)


def _leave_one_to_keep():
    def no_exec(*_):
        raise _NoExec

    os.setsid()
    execvp, os.execvp = os.execvp, no_exec
    try:
        os._exit(keeper.main(os.getppid(), ["a worker"]))
    except _NoExec:
        os.execvp = execvp
        signal.signal(signal.SIGPIPE, signal.SIG_IGN)


@tool
def _first(text: str = ""):
    """The first tool of a process has libraries load what they had put off."""


if __name__ == "__main__":
    gc.freeze()
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    orders = socket.socket(fileno=0)
    news, to_runner, prints_to = _serve(orders)
    orders.detach()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for stream, file in enumerate((os.open(os.devnull, os.O_RDONLY), prints_to, prints_to)):
        os.dup2(file, stream)
    news = socket.socket(fileno=news)
    with news.makefile() as text:
        folder, variables = json.load(text)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(variables)
    time.tzset()
    _leave_one_to_report(news)
    _leave_one_to_keep()
    main(to_runner)
