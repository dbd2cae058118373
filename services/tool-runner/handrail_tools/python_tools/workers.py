"""Keeping a worker going for each entry of `tools`, and its tools on offer."""

import asyncio
import os
import sys
import time
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager, suppress

import structlog
from prometheus_client import CollectorRegistry, Counter, Gauge

from handrail.backoff import backoff
from handrail.errors import ConfigurationError
from handrail.tools.results import NotSent
from handrail_service.configuration.file import ConfigFile
from handrail_service.process.background import Alarm, in_background
from handrail_tools.python_tools.environment import environment_for
from handrail_tools.python_tools.loading import check_connection, entries_of, mistake_in
from handrail_tools.python_tools.memory import default_memory_limit
from handrail_tools.python_tools.messages import Definition, Load
from handrail_tools.python_tools.process import Process
from handrail_tools.python_tools.saves import Saves
from handrail_tools.python_tools.tool import WorkerTool
from handrail_tools.python_tools.worker import SECONDS_BETWEEN_LOOKS, Worker
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.facts import max_facts_bytes
from handrail_tools.toolbox.registry import Registry

# Beyond this, an entry's worker goes on until an earlier one has finished its calls.
MAX_FINISHING = 3
SECONDS_TO_IMPORT = 600.0
SECONDS_OF_A_SHORT_LIFE = 10.0
LONGEST_WAIT_AFTER_A_CRASH = 2.0
LONGEST_WAIT_AFTER_A_FAILED_IMPORT = 30.0

log = structlog.get_logger()


class Workers:
    def __init__(
        self,
        config: ConfigFile,
        settings: ToolsSettings,
        registry: Registry,
        metrics: CollectorRegistry,
    ) -> None:
        """Blocks until every entry has loaded. Raises `ConfigurationError`."""
        up = Gauge("handrail_worker_up", "Whether a worker runs", ["entry"], registry=metrics)
        replaced = Counter(
            "handrail_workers_replaced", "Workers that were replaced", ["entry"], registry=metrics
        )
        self._homes: list[Home] = []
        for entry in entries_of(config):
            home = Home(entry, config, settings, registry, self._homes, replaced.labels(entry))
            self._homes.append(home)
            up.labels(entry).set_function(home.is_up)
        with ExitStack() as unless_all_load:
            processes = [unless_all_load.enter_context(home.start()) for home in self._homes]
            for home, process in zip(self._homes, processes, strict=True):
                home.worker = home.loaded(process)
            for home in self._homes:
                home.offer(home.worker)
            unless_all_load.pop_all()

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        try:
            for home in self._homes:
                await home.watch(home.worker)
            async with in_background(*(home.keep_going for home in self._homes)):
                yield
        finally:
            await asyncio.gather(*(home.stop() for home in self._homes))


class Home:
    """An entry, with the worker that takes its calls and any that are finishing theirs."""

    worker: Worker

    def __init__(
        self,
        entry: str,
        config: ConfigFile,
        settings: ToolsSettings,
        registry: Registry,
        everyone: list["Home"],
        replaced: Counter,
    ) -> None:
        self.entry = entry
        self._config, self._settings, self._registry = config, settings, registry
        self._everyone, self._replaced = everyone, replaced
        self._variables = environment_for(entry, config, os.environ)
        self._watches: dict[Worker, asyncio.Task[None]] = {}
        self._finishing: set[Worker] = set()
        self._news = Alarm()
        self._has_new_worker = asyncio.Event()
        self._saves = Saves(settings.watch_tools)
        self._failure: str | None = None

    def is_up(self) -> bool:
        return self.worker.is_listening

    async def listening(self, seconds: float) -> Worker:
        """The worker, after a wait if it is being replaced. Raises `NotSent`."""
        if not self.is_up():
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    while not (self.is_up() or self._failure):
                        self._has_new_worker.clear()
                        await self._has_new_worker.wait()
        if not self.is_up():
            raise NotSent("Its worker has not started; the tool runner's log says why")
        return self.worker

    def start(self) -> Process:
        settings = self._settings
        load = Load(
            self.entry,
            str(self._config.folder),
            list(map(str, sys.path)),
            settings.log_level,
            settings.expose_tool_errors,
            int(settings.max_tool_output_bytes),
            max_facts_bytes(settings),
            settings.max_json_depth,
        )
        self._saves.begin()
        return Process(load, self._variables)

    def loaded(self, process: Process) -> Worker:
        """Blocks. Raises `ConfigurationError`."""
        try:
            loaded = process.wait_until_loaded(SECONDS_TO_IMPORT)
            for tool in (each.attributes for each in loaded.tools):
                check_connection(self._config, tool["name"], tool["connection"])
        except ConfigurationError as error:
            raise mistake_in(self._config, self.entry, error) from None
        self._saves.watch(loaded.files + [file for each in loaded.tools for file in each.homes])
        return Worker(process, loaded, self._settings.max_worker_memory or default_memory_limit())

    def offer(self, worker: Worker) -> None:
        own = [each for each in worker.loaded.tools if not self._is_anothers(each)]
        self._registry.put(self.entry, [WorkerTool(each, self, self._settings) for each in own])

    async def watch(self, worker: Worker) -> None:
        watch = self._watches[worker] = asyncio.create_task(worker.watch(self._look))
        watch.add_done_callback(lambda _: self._watches.pop(worker))
        await worker.connect()

    async def keep_going(self) -> None:
        short_lives = 0
        while True:
            since = time.monotonic()
            while not (cause := self._cause_to_replace()):
                await self._news.wait(SECONDS_BETWEEN_LOOKS)
            if self.worker.fault and time.monotonic() - since < SECONDS_OF_A_SHORT_LIFE:
                rest = backoff(short_lives, 0.1, LONGEST_WAIT_AFTER_A_CRASH) if short_lives else 0
                await asyncio.sleep(rest)
                short_lives += 1
            else:
                short_lives = 0
            await self._replace()
            self._replaced.inc()
            log.warning("worker_replaced", entry=self.entry, cause=f"it {cause}")

    async def stop(self) -> None:
        for worker in self._watches:
            worker.hang_up("was shut down")
        await asyncio.gather(*self._watches.values())

    def _cause_to_replace(self) -> str | None:
        if self.is_up() and self.worker.is_busy and len(self._finishing) >= MAX_FINISHING:
            return None
        return self.worker.fault or ("had a file that was saved" if self._saves.any() else None)

    async def _replace(self) -> None:
        failures = 0
        while True:
            try:
                return await self._start_next()
            except (ConfigurationError, OSError) as error:
                if str(error) != self._failure:
                    log.error("worker_not_started", entry=self.entry, cause=str(error))
                self._failure = str(error)
            self._has_new_worker.set()
            failures += 1
            again_at = time.monotonic() + backoff(failures, 0.5, LONGEST_WAIT_AFTER_A_FAILED_IMPORT)
            while time.monotonic() < again_at and not self._saves.any():
                if not self.is_up():
                    self._registry.mark_away(self.entry)
                await asyncio.sleep(SECONDS_BETWEEN_LOOKS)
            if self._saves.any():
                self._failure = None

    async def _start_next(self) -> None:
        old = self.worker
        # If it can, the old one goes first, since the next may need its port or its lock.
        if not old.is_busy and (watch := self._watches.get(old)):
            old.hang_up("was replaced")
            await asyncio.shield(watch)
        with ExitStack() as unless_it_loads:
            process = unless_it_loads.enter_context(self.start())
            worker = await asyncio.to_thread(self.loaded, process)
            await self.watch(worker)
            self.offer(worker)
            unless_it_loads.pop_all()
        self.worker, self._failure = worker, None
        self._finishing.add(old)
        self._has_new_worker.set()

    def _look(self) -> None:
        for worker in [each for each in self._finishing if not each.is_busy]:
            self._finishing.remove(worker)
            worker.hang_up("was replaced")
        self._news.ring()

    def _is_anothers(self, tool: Definition) -> bool:
        """A tool that several entries import runs in the worker of the one that defines it."""
        claims = {}
        for home in self._everyone:
            same = tool if home is self else home.worker.definitions.get(tool.attributes["name"])
            if same and (same is tool or set(same.homes) & set(tool.homes)):
                claims[home] = len(same.homes)
        return min(claims, key=claims.__getitem__) is not self
