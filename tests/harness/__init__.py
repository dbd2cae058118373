"""Fixtures for every test in the repository. Tests run against real servers.

A test that names none of the servers, services, faults or programs below is a domain test, and
cannot leave its process (tiers.py). What the others need is fetched beforehand (supplies.py).

Each test runs in its own `tmp_path` as the current folder, with no HANDRAIL_* variable of yours.
A worker's tests share one event loop, and tasks that a test leaves behind are cancelled.
`from tests.harness import ROOT, eventually, free_port` gives the checkout's folder and:

    value = await eventually(condition, timeout=60)
        Calls `condition` (sync or async) until it is truthy and raises no AssertionError.

Servers
    postgres, rabbitmq      Shared by the session: never stop these.
    restartable_postgres, restartable_rabbitmq
        `await x.stop()`, `await x.kill()`, `await x.start()`; running again after the test.
        In a test that names one, all the fixtures below are on that server.
    database_url            A migrated database with no data. `empty_database_url` is not migrated.
    amqp_url, stream_url    One fresh virtual host, named `vhost`.
    broker                  The server of that vhost: `broker.api("GET", f"/queues/{vhost}")`
                            calls its management API.
    url = await pgbouncer(url, mode)        That database through a PgBouncer in that pool mode.

Services
    environment
        The HANDRAIL_* dict for that database and vhost, the secrets, and a URL on a free port
        for each service. It is also put in os.environ, so `Settings()` and the SDK find it.
        `keys` is the part of it that needs no server.
    token(user="alice", groups=(), admin=False, auditor=False, for_tools=False, **claims)
        A JWT, good for an hour. It can decide reviews or, with `for_tools`, call tools, and never
        both. A claim overrides the default; None leaves it out.
    url = await serve(app, at=None, **uvicorn_options)
        Serves an app on the test's own loop, lifespan included; `url` is `http://host:port`.
        `at=environment["HANDRAIL_REVIEW_URL"]` takes that URL's port. `await serve.stop(url)`.
    process = await spawn("gateway" | "review" | "tools", config=None, ready=True, **extra_env)
        `handrail serve` in a process of its own (see forks.py). The first of a kind gets its
        port in `environment`, if free.
        `config` is a Path, or TOML text that is written into `tmp_path`. None unsets a variable.
        `.url` (http), `.ws_url`, `.port`, `.pid`, `.log()`, `await .kill()`,
        `await .terminate()` (returns the exit status), `await .start()` again on the same port.
        With `ready=False` it waits for /healthz only. Logs are shown when the test fails.
    cold_workers            Tool workers start as in production, not forked (tool_workers.py).

Faults
    link = await proxy(url)
        A TCP proxy; `link.url` is `url` through it. `.cut()`, `.cut(side="client")` (the server
        notices nothing), `.cut(side="server")`, `.blackhole()`, `.refuse()`, `.restore()`,
        `.connections`.

Programs
    result = await handrail("reviews", "list", input="", check=True, **extra_env)
        Runs the command (see forks.py) with os.environ: `.returncode`, `.stdout`, `.stderr`,
        `.json()`.
    invoke("token", "ann", fails=False)     From `commands`: the same, in this process.
    result = await run(program, *arguments, ...)      The same for any program.
    result = await shell(script, ...)       The same for a script that runs `handrail` (shell.py).
    running = await launch(program, *arguments, **extra_env)
        A program in the background, stopped after the test: `.log()`, `.pid`, `await .stop()`,
        `await .wait()`. `launch(*HANDRAIL, "watch")`, with HANDRAIL from `tests.harness`.
    result = await node(script, *arguments, ...)
        Runs a Path, or the text of an ES module, where it can import the packages pinned in
        tests/node/package.json. The fixture `node_modules` is their folder, and puts `node`
        and `npm` on PATH.
    browser, page           Async Playwright on Chromium. A `serve`d inbox is bundled (bundle.py).

Where the servers come from
    By default each run starts its own. `make test-servers` keeps a pair running and prints the
    variables that point later runs at it. HANDRAIL_TEST_INFRA=containers uses testcontainers.
"""

import asyncio
import inspect
import time
from pathlib import Path

from handrail_cli.stack.ports import free_port
from handrail_cli.stack.service import HANDRAIL

__all__ = ["HANDRAIL", "ROOT", "eventually", "free_port"]

ROOT = Path(__file__).parents[2]


async def eventually(condition, timeout=60):
    __tracebackhide__ = True
    deadline, pause = time.monotonic() + timeout, 0.01
    while True:
        try:
            value = condition()
            if inspect.isawaitable(value):
                value = await value
            assert value, f"Still {value!r} after {timeout} s"
        except AssertionError:
            if time.monotonic() > deadline:
                raise
            await asyncio.sleep(pause := min(1.5 * pause, 0.25))
        else:
            return value
