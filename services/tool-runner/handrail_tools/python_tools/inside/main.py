"""A worker's life: it loads its entry, and then obeys until the runner hangs up."""

import asyncio
import gc
import logging
import os
import signal
import socket
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path

import uvloop

from handrail.errors import ConfigurationError, encodable
from handrail_service.process.logs import configure_standard_logging
from handrail_service.process.traces import export_traces
from handrail_tools.python_tools.inside.definitions import definitions_of, files_in
from handrail_tools.python_tools.inside.importing import load_entry
from handrail_tools.python_tools.inside.link import Link
from handrail_tools.python_tools.inside.orders import Orders
from handrail_tools.python_tools.inside.threads import Pool
from handrail_tools.python_tools.messages import Load, Loaded, NotLoaded, Order, Reader


def main(socket_to_runner: int) -> None:
    link = Link(socket.socket(fileno=socket_to_runner))
    # A service manager may signal every process at once, and calls must outlast the drain.
    signal.signal(signal.SIGTERM, lambda *_: None)
    os.register_at_fork(after_in_child=partial(signal.signal, signal.SIGTERM, signal.SIG_DFL))
    load: Load = link.read_one(Reader(Load))
    sys.path[:] = load.import_path
    # A tool may close standard error. Its failure must still be logged, and then reported.
    own_stderr = os.fdopen(os.dup(2), "w", errors="backslashreplace")
    configure_standard_logging("tools", load.log_level, stream=own_stderr)
    logging.raiseExceptions = False
    export_traces("tools")
    try:
        tools = load_entry(load.entry, Path(load.folder))
        link.say(Loaded(definitions_of(tools), files_in(Path(load.folder))))
    except ConfigurationError as error:
        link.say(NotLoaded(encodable(str(error))))
        return
    gc.freeze()
    # Only now, since a file may run and close a loop of its own as it loads.
    asyncio.set_event_loop(loop := uvloop.new_event_loop())
    loop.set_default_executor(Pool())
    link.listen(loop, Reader(Order), Orders(tools, link, load).obey)
    while link.is_open:
        # A task that calls `sys.exit` stops the loop. Only whoever awaits that task need know.
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()
