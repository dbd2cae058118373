"""Wiring the review service."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from starlette.applications import Starlette

from handrail.service.background import in_background
from handrail.service.config_file import ConfigFile
from handrail.service.database import Database
from handrail.service.health import Health
from handrail.service.identity import Authenticator
from handrail.service.migrations import check_migrated
from handrail.service.relay import Relay
from handrail.service.web import build_app, rest_routes
from handrail_review.audit.routes import AuditRoutes
from handrail_review.audit.sealer import Sealer
from handrail_review.deliveries.destinations import Destinations
from handrail_review.deliveries.routes import DeliveryRoutes
from handrail_review.deliveries.sender import Sender
from handrail_review.inbox.routes import inbox_routes
from handrail_review.settings import ReviewSettings
from handrail_review.tables import outbox


def create_app(settings: ReviewSettings) -> Starlette:
    config = ConfigFile.read(settings.config)
    health = Health()
    authenticator = Authenticator(settings)
    database = Database(settings.database_url, settings.database_pool_size)
    relay = Relay(database, outbox, settings.amqp_url, health)
    health.needs("postgresql", partial(check_migrated, database, "handrail_review"))
    health.needs("identity", authenticator.check)

    sealer = Sealer(database, settings, health)
    destinations = Destinations.read(config)
    sender = Sender(database, destinations, settings, health)

    apis: list[object] = [AuditRoutes(database, sealer), DeliveryRoutes(database, sender)]
    jobs: list[Callable[[], Awaitable[object]]] = [relay.run, sealer.run, sender.run]

    routes = rest_routes("Handrail review service", settings, authenticator, *apis)
    routes += inbox_routes(settings, authenticator, database)

    @asynccontextmanager
    async def lifespan() -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            stack.push_async_callback(database.close)
            await stack.enter_async_context(in_background(*jobs))
            yield

    return build_app(settings, health, routes, lifespan)
