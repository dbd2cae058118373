"""`/healthz`, `/readyz` and `/metrics`."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress

from prometheus_client import (
    CONTENT_TYPE_LATEST,
    CollectorRegistry,
    Gauge,
    ProcessCollector,
    generate_latest,
)
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from handrail.errors import ApiError, Unavailable

CHECK_TIMEOUT = 3.0

Step = Callable[[], Awaitable[object]]


def shutting_down() -> ApiError:
    return ApiError(503, "draining", "The service is shutting down", {"Retry-After": "1"})


class Health:
    """What a service's parts tell an operator, and how they hear of a reload or a shutdown."""

    def __init__(self) -> None:
        self.registry = CollectorRegistry()
        self.draining = asyncio.Event()
        self.reload_asked = asyncio.Event()
        self._checks: dict[str, Step] = {}
        self._before_scrape: list[Step] = []
        self._on_drain: list[Step] = []
        ProcessCollector(registry=self.registry)
        self._up = Gauge(
            "handrail_dependency_up",
            "Whether a dependency answers",
            ["dependency"],
            registry=self.registry,
        )

    def needs(self, dependency: str, check: Step) -> None:
        """Be ready only while `check` does not raise `Unavailable`."""
        self._checks[dependency] = check

    def before_scrape(self, refresh: Step) -> None:
        """Run `refresh`, which sets gauges from the database, for each `/metrics`."""
        self._before_scrape.append(refresh)

    def on_drain(self, step: Step) -> None:
        """Run `step` at SIGTERM, while connections are still open."""
        self._on_drain.append(step)

    async def drain(self) -> None:
        self.draining.set()
        await asyncio.gather(*(step() for step in self._on_drain))

    def refuse_if_draining(self) -> None:
        if self.draining.is_set():
            raise shutting_down()

    def routes(self) -> list[Route]:
        return [
            Route("/healthz", self._alive),
            Route("/readyz", self._ready),
            Route("/metrics", self._metrics),
        ]

    async def _alive(self, _: Request) -> Response:
        return JSONResponse({"status": "alive"})

    async def _ready(self, _: Request) -> Response:
        self.refuse_if_draining()
        if lacking := await self._lacking():
            raise ApiError(503, "not_ready", "; ".join(lacking), {"Retry-After": "1"})
        return JSONResponse({"status": "ready"})

    async def _metrics(self, _: Request) -> Response:
        await asyncio.gather(self._lacking(), *map(_refresh, self._before_scrape))
        return Response(generate_latest(self.registry), media_type=CONTENT_TYPE_LATEST)

    async def _lacking(self) -> list[str]:
        failures = await asyncio.gather(*map(self._failure_of, self._checks))
        return [failure for failure in failures if failure]

    async def _failure_of(self, dependency: str) -> str | None:
        failure = None
        try:
            async with asyncio.timeout(CHECK_TIMEOUT):
                await self._checks[dependency]()
        except Unavailable as error:
            failure = f"{dependency}: {error}"
        except TimeoutError:
            failure = f"{dependency}: no answer in {CHECK_TIMEOUT:g} s"
        self._up.labels(dependency).set(failure is None)
        return failure


async def _refresh(step: Step) -> None:
    # During an outage the other metrics matter most, and `handrail_dependency_up` says why.
    with suppress(Unavailable, TimeoutError):
        async with asyncio.timeout(CHECK_TIMEOUT):
            await step()
