"""Wiring the tool runner: each part is made once, from the bottom up."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing
from functools import partial

from sse_starlette.sse import AppStatus
from starlette.applications import Starlette

from handrail_service.configuration.file import ConfigFile
from handrail_service.continuity.guard import Continuity
from handrail_service.identity.callers import Authenticator
from handrail_service.identity.key_cache import KeyCache
from handrail_service.outbox.relay import Relay
from handrail_service.process.background import Job, in_background
from handrail_service.process.health import Health
from handrail_service.storage.database import Database
from handrail_service.storage.migrations import check_migrated
from handrail_service.storage.wakeups import Wakeups
from handrail_service.web.application import build_app, rest_routes
from handrail_tools import schema
from handrail_tools.audit.jobs import CallRecorder
from handrail_tools.builtin_tools import builtin_tools
from handrail_tools.calls.access import RateLimit
from handrail_tools.calls.commands.call import Calls
from handrail_tools.calls.commands.follow import Follower
from handrail_tools.calls.commands.intake import Intake
from handrail_tools.calls.commands.read import Watcher
from handrail_tools.calls.commands.refuse import Refusals
from handrail_tools.calls.commands.stored import StoredCalls
from handrail_tools.calls.commands.unstored import UnstoredCalls
from handrail_tools.calls.routes.operations import OperationRoutes
from handrail_tools.calls.routes.tools import ToolRoutes
from handrail_tools.connections.commands.accounts import Accounts
from handrail_tools.connections.commands.connecting import Connecting
from handrail_tools.connections.commands.store import AccountStore
from handrail_tools.connections.jobs import tidy_connections
from handrail_tools.connections.routes import ConnectionRoutes
from handrail_tools.erasure.jobs import forget_old_calls
from handrail_tools.erasure.routes import ErasureRoutes
from handrail_tools.mcp_endpoint.routes import McpEndpoint
from handrail_tools.mcp_servers.config import resources_of
from handrail_tools.mcp_servers.servers import UpstreamServers
from handrail_tools.metrics import Metrics
from handrail_tools.operations.change import Limits
from handrail_tools.operations.storage.saving import WAKEUP_CHANNEL
from handrail_tools.operations.storage.store import QUEUE_GREW, OperationStore
from handrail_tools.origins import Origins
from handrail_tools.policies.commands.past_calls import PastCalls
from handrail_tools.policies.jobs import RulesInForce
from handrail_tools.policies.routes import PolicyRoutes
from handrail_tools.python_tools.workers import Workers
from handrail_tools.rest_services.services import RestServices
from handrail_tools.restrictions.commands import KnownStops
from handrail_tools.restrictions.jobs import RestrictionFollower
from handrail_tools.review_link import ReviewLink
from handrail_tools.reviews.commands.check_edit import EditChecks
from handrail_tools.reviews.commands.facts import FactLookups
from handrail_tools.reviews.commands.gate import Gate
from handrail_tools.reviews.commands.marks import Marker
from handrail_tools.reviews.commands.tokens import CallTokens
from handrail_tools.reviews.jobs.rechecks import recheck_reviews
from handrail_tools.reviews.jobs.reporter import Reporter
from handrail_tools.reviews.jobs.resumes import hear_resumes
from handrail_tools.reviews.routes import EditRoutes
from handrail_tools.running.commands.backlog import Backlog
from handrail_tools.running.commands.leases import Leases
from handrail_tools.running.commands.prepare import Preparer
from handrail_tools.running.commands.run import Runner
from handrail_tools.running.jobs.changed_accounts import end_calls_of_lost_accounts
from handrail_tools.running.jobs.changed_tools import ToolWatch
from handrail_tools.running.jobs.leases import renew_leases, save_progress
from handrail_tools.running.jobs.sweeper import Sweeper
from handrail_tools.running.jobs.taker import Taker
from handrail_tools.settings import ToolsSettings
from handrail_tools.toolbox.in_flight import InFlight
from handrail_tools.toolbox.registry import BUILT_IN, Registry
from handrail_tools.toolbox.slots import Slots


def create_app(settings: ToolsSettings) -> Starlette:
    config = ConfigFile.read(settings.config)
    health = Health()
    metrics = Metrics(health.registry)

    # The database, and what follows each commit.
    database = Database(settings.database_url, settings.database_pool_size)
    continuity = Continuity(settings, database, schema.continuity)
    wakeups = Wakeups(settings.listening_url, WAKEUP_CHANNEL, health)
    relay = Relay(database, schema.outbox, settings.amqp_url, health)
    limits = Limits(settings.max_event_bytes, settings.max_json_depth, settings.tool_lease)
    store = OperationStore(database, limits, metrics.count)
    store.after_commit(continuity.note_change)
    store.after_commit(relay.wake)
    watcher = Watcher(store, wakeups, settings.max_tool_waiters)
    health.needs("postgresql", partial(check_migrated, database, "handrail_tools"))

    # The review service. Our own jobs repeat what fails, so its client need not.
    reviews = ReviewLink(settings.review_url, settings.service_key[0], retry_for=0)
    authenticator = Authenticator(settings, KeyCache(reviews.recognise_key))
    health.needs("identity", authenticator.check)
    marker = Marker(reviews)

    # Users' own accounts.
    account_store = AccountStore(config, settings, database, resources_of(config))
    accounts = Accounts(account_store, settings)
    tokens = CallTokens(accounts)

    # The tools.
    wake_taker = partial(wakeups.wake, QUEUE_GREW)
    slots = Slots(settings, metrics, on_room=wake_taker)
    in_flight = InFlight(settings, health)
    registry = Registry()
    registry.on_change(wake_taker)
    registry.put(BUILT_IN, builtin_tools(store, watcher, reviews, marker, settings))
    workers = Workers(config, settings, registry, health.registry)
    upstreams = UpstreamServers(config, settings, registry, health.registry, accounts.token_of)
    rest_services = RestServices(config, settings, registry)
    rules = RulesInForce(config, registry, marker, database, health)

    # What a call must get past.
    stops = KnownStops()
    restrictions = RestrictionFollower(
        store, reviews, stops, registry, authenticator, continuity, health, marker.follow_heard
    )
    facts = FactLookups(tokens, slots, in_flight, settings)
    gate = Gate(store, reviews, registry, facts, in_flight, settings)

    # Running stored calls.
    backlog = Backlog(database, metrics, settings)
    leases = Leases(store, settings.tool_lease)
    preparer = Preparer(marker, tokens, settings)
    runner = Runner(store, stops, leases, tokens, in_flight, settings, wake_taker)
    taker = Taker(
        store, wakeups, continuity, stops, registry, slots, in_flight, gate, preparer, runner
    )

    # Taking calls.
    rate = RateLimit(settings.max_tool_calls_per_second, settings.max_tool_call_burst)
    refusals = Refusals(store, registry, stops, metrics, settings)
    intake = Intake(store, backlog, settings.tool_join_window)
    stored = StoredCalls(
        store, intake, watcher, refusals, facts, gate, slots, in_flight, preparer, runner, settings
    )
    unstored = UnstoredCalls(slots, in_flight, refusals, preparer, metrics)
    calls = Calls(
        rate, health, continuity, registry, gate, tokens, refusals, stored, unstored, settings
    )
    follower = Follower(calls, store, watcher, marker, settings)

    origins = Origins(settings)
    mcp = McpEndpoint(registry, follower, authenticator, origins, settings)
    routes = rest_routes(
        "Handrail tool runner",
        settings,
        authenticator,
        ToolRoutes(registry, calls, follower, in_flight, settings),
        EditRoutes(EditChecks(store, registry, facts), health),
        ErasureRoutes(store, accounts),
        ConnectionRoutes(Connecting(account_store, accounts, registry, origins.allowed)),
        OperationRoutes(store, watcher, reviews, marker, leases),
        PolicyRoutes(PastCalls(database, registry), rules.gaps),
        guard=origins.check,
    )
    routes += mcp.routes()
    # By default every stream is cut at SIGTERM. Ours end with a result as the service drains.
    AppStatus.disable_automatic_graceful_drain()  # type: ignore[no-untyped-call]

    jobs: list[Job] = [
        relay.run,
        wakeups.listen,
        *continuity.jobs,
        rules.reload,
        restrictions.follow,
        restrictions.enforce,
        partial(hear_resumes, gate, settings.amqp_url),
        partial(recheck_reviews, database, reviews, gate),
        Reporter(store, reviews).run,
        taker.run,
        partial(renew_leases, leases, wakeups),
        partial(save_progress, leases),
        Sweeper(store, backlog, leases, registry, continuity, settings).run,
        ToolWatch(store, registry, continuity, settings.tool_lease).run,
        partial(end_calls_of_lost_accounts, store, tokens, continuity),
        CallRecorder(database, reviews, settings.tool_result_retention).run,
        partial(tidy_connections, account_store),
        partial(forget_old_calls, database, settings.tool_result_retention),
    ]

    @asynccontextmanager
    async def lifespan() -> AsyncIterator[None]:
        with closing(database):
            async with (
                reviews,
                accounts.running(),
                workers.running(),
                upstreams.running(),
                rest_services.running(),
                mcp.running(),
                in_flight.running(),
                in_background(*jobs),
            ):
                yield

    return build_app(settings, health, routes, lifespan, origins.allowed, continuity=continuity)
