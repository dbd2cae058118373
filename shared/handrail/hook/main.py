"""The command. Only status 2 keeps a client from running the tool, so every failure has it."""

import json
import os
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from contextlib import suppress
from typing import NoReturn

from handrail.hook import settings
from handrail.hook.blocked import Blocked
from handrail.hook.call import read_call
from handrail.hook.clients import CLIENTS, Client, Json
from handrail.hook.gate import Gate
from handrail.hook.service import Service
from handrail.hook.stdout import Stdout
from handrail.hook.watchdog import Watchdog

_GO_ON, _BLOCK = 0, 2
_LONGEST_TIMEOUT = 86400
# With no `--timeout`, the hook gives up after this share of the client's default limit.
_SHARE_OF_LIMIT = 0.75
_SECONDS_TO_WITHDRAW = 4
# Room for an edit and a note, within the 10,000 characters that Claude Code shows its model.
_MAX_REASON = 9900


def parser() -> ArgumentParser:
    parser = ArgumentParser(
        "handrail-hook",
        description="Ask Handrail about the tool call that a coding agent writes on standard "
        "input, with HANDRAIL_REVIEW_URL and a personal HANDRAIL_KEY. Status 2 blocks the call.",
        allow_abbrev=False,
    )
    parser.add_argument("client", choices=CLIENTS)
    parser.add_argument("--setup", action="store_true", help="print the client's settings")
    parser.add_argument(
        "--timeout", type=_seconds, metavar="SECONDS", help="how long to wait for a decision"
    )
    parser.add_argument(
        "--record-inputs",
        action="store_true",
        help="also send the input of tools that no policy names, for the run history",
    )
    return parser


def main() -> NoReturn:
    # A bad option also exits with status 2, which blocks the tool.
    options = parser().parse_args()
    client = CLIENTS[options.client]
    status, stdout = _BLOCK, None
    try:
        if None in (sys.stdin, sys.stdout, sys.stderr):
            raise Blocked("The hook's standard input, output or error is closed.")
        if options.setup:
            from handrail.hook.setup import print_setup  # No tool call should wait for its imports.

            print_setup(client, options.timeout, options.record_inputs)
        else:
            _guard(client, options, stdout := Stdout())
        status = _GO_ON
    except BaseException as error:
        opening = "Error:" if options.setup else "Handrail blocked this call."
        said = f"{opening} {_reason(error)}\n".encode()
        os.write(2, said)
        if client.prefers_stdout and stdout and stdout.written != 0:
            os.write(1, said)
    finally:
        # A normal exit has a status of its own for a broken stream, and may wait for a thread.
        os._exit(status)


def _guard(client: Client, options: Namespace, stdout: Stdout) -> None:
    def open_gate() -> Gate:
        call = read_call(sys.stdin.buffer, client.event)
        service = Service(settings.review_url(), settings.key())
        return Gate(service, client, call, stdout, options.record_inputs)

    timeout = options.timeout or client.default_limit * _SHARE_OF_LIMIT
    watchdog = Watchdog(timeout)
    gate = watchdog.run(open_gate)
    try:
        answer = watchdog.run(lambda: gate.decide(timeout))
        watchdog.run(lambda: _write(answer))
    except BaseException as error:
        reason = _reason(error)
        with suppress(Exception):
            Watchdog(_SECONDS_TO_WITHDRAW).run(lambda: gate.abandon(reason))
        raise


def _write(answer: Json | None) -> None:
    if answer is not None:
        print(json.dumps(answer), flush=True)


def _reason(error: BaseException) -> str:
    reason = str(error) if isinstance(error, Blocked) else f"The hook failed: {error!r}"
    return reason[:_MAX_REASON].encode(errors="replace").decode()


def _seconds(text: str) -> float:
    with suppress(ValueError):
        if 0 < float(text) <= _LONGEST_TIMEOUT:
            return float(text)
    raise ArgumentTypeError(f"give a number of seconds, over 0 and at most {_LONGEST_TIMEOUT}")
