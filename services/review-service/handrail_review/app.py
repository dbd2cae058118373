"""Wiring the review service."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial

from starlette.applications import Starlette

from handrail_review import schema
from handrail_review.agents.commands import Keys, Stops
from handrail_review.agents.routes import KeyRoutes, StopRoutes
from handrail_review.audit.commands import AuditLog
from handrail_review.audit.jobs import Sealer
from handrail_review.audit.keys import SigningKey
from handrail_review.audit.routes import AuditRoutes
from handrail_review.audit.storage import APPEND, APPEND_ONCE
from handrail_review.budgets.commands import Budgets
from handrail_review.budgets.routes import BudgetRoutes
from handrail_review.deliveries.addresses import AddressBook
from handrail_review.deliveries.jobs.sender import Sender
from handrail_review.deliveries.routes import DeliveryRoutes
from handrail_review.erasure.jobs import Eraser
from handrail_review.erasure.routes import ErasureRoutes
from handrail_review.erasure.storage.runs import erased_among
from handrail_review.events.commands import Events
from handrail_review.events.routes import EventRoutes
from handrail_review.inbox.commands import Sessions
from handrail_review.inbox.routes.page import Page
from handrail_review.inbox.routes.sign_in import SignIn
from handrail_review.marks.commands import Marks
from handrail_review.marks.jobs import age_marks
from handrail_review.marks.routes import MarkRoutes
from handrail_review.policies.policies import InForce
from handrail_review.policy_changes.commands import PolicyChanges
from handrail_review.policy_changes.jobs import FileFollower, read_rules
from handrail_review.policy_changes.routes import PolicyRoutes
from handrail_review.reaching import Reaching
from handrail_review.reports.routes import ReportRoutes
from handrail_review.restores.routes import RestoreRoutes
from handrail_review.resumes.commands import Resumes
from handrail_review.resumes.jobs import Collector
from handrail_review.resumes.routes import ResumeRoutes
from handrail_review.reviews import jobs as review_jobs
from handrail_review.reviews.announcer import Announcer
from handrail_review.reviews.commands.checks import Checks
from handrail_review.reviews.commands.edits import Edits
from handrail_review.reviews.commands.grants import Grants
from handrail_review.reviews.commands.requests import Requests
from handrail_review.reviews.commands.votes import Votes
from handrail_review.reviews.commands.withdrawals import enforce_new_stop
from handrail_review.reviews.routes.decisions import DecisionRoutes
from handrail_review.reviews.routes.grants import GrantRoutes
from handrail_review.reviews.routes.reading import ReadingRoutes
from handrail_review.reviews.routes.requests import RequestRoutes
from handrail_review.reviews.storage import reviews
from handrail_review.reviews.storage.changes import STATEMENTS
from handrail_review.reviews.storage.saving import SAVE, WAKEUP_CHANNEL, lanes_in
from handrail_review.reviews.storage.store import ReviewStore
from handrail_review.runners.commands import Runners
from handrail_review.runners.routes import RunnerRoutes
from handrail_review.runs.jobs.recorder import Recorder
from handrail_review.runs.routes import RunRoutes
from handrail_review.runs.storage.tables import runs
from handrail_review.settings import ReviewSettings
from handrail_review.tool_link import ToolLink
from handrail_service.checks.checker import Checker
from handrail_service.configuration.file import ConfigFile
from handrail_service.continuity.guard import Continuity
from handrail_service.identity.callers import Authenticator
from handrail_service.outbox.relay import Relay
from handrail_service.process.background import Job, in_background
from handrail_service.process.health import Health
from handrail_service.storage.database import Database
from handrail_service.storage.migrations import check_migrated
from handrail_service.storage.wakeups import Wakeups
from handrail_service.storage.writer import Writer
from handrail_service.stream import Broker
from handrail_service.web.application import build_app, rest_routes


def create_app(settings: ReviewSettings) -> Starlette:
    # What the file says. A reload replaces it.
    config = ConfigFile.read(settings.config)
    policies, destinations = read_rules(config)
    in_force = InForce(policies)
    addresses = AddressBook(destinations.webhooks, destinations.by_policy)

    # PostgreSQL, RabbitMQ and other processes.
    health = Health()
    database = Database(settings.database_url, settings.database_pool_size)
    pool = database.unhurried
    health.needs("postgresql", partial(check_migrated, database, "handrail_review"))
    continuity = Continuity(settings, database, schema.continuity)
    relay = Relay(database, schema.outbox, settings.amqp_url, health)
    writer = Writer(database, STATEMENTS)
    writer.after(schema.outbox.insert, lambda rows: relay.wake({row["lane"] for row in rows}))
    writer.after(SAVE, lambda saved: relay.wake(lanes_in(saved)))
    wakeups = Wakeups(settings.listening_url, WAKEUP_CHANNEL, health)
    open_log = Broker(settings.amqp_url, settings.stream_url).open_log
    tools = ToolLink(settings.tools_internal_url, settings.service_key[0], retry_for=0)
    checker = Checker(
        settings.max_check_processes, settings.max_check_time, settings.max_check_memory
    )

    # Who is calling.
    keys = Keys(database, writer, continuity, settings.personal_key_nodes)
    authenticator = Authenticator(settings, keys.recognised)
    health.needs("identity", authenticator.check)

    # Reviews.
    announcer = Announcer(
        addresses, settings.url_in_links, settings.notify_excerpt_length, settings.max_event_bytes
    )
    store = ReviewStore(database, writer, continuity, announcer, in_force)
    checks = Checks(checker)
    grants = Grants(database, writer, in_force, checks, settings.max_grants_per_node)
    edits = Edits(store, in_force, checks, tools)
    votes = Votes(store, in_force, edits, grants, tools)
    marks = Marks(database, writer, in_force)
    limits = settings.max_waiters, settings.max_waiting_per_run
    requests = Requests(store, in_force, checks, grants, marks, wakeups, *limits)
    review_jobs.add_metrics(health, database, wakeups)

    # The other features.
    audit_key = SigningKey(settings.audit_key) if settings.audit_key else None
    audit_log = AuditLog(database, audit_key, settings.audit_checkpoint_interval)
    sealer = Sealer(audit_log, health)
    for adds_records in (SAVE, APPEND, APPEND_ONCE):
        writer.after(adds_records, continuity.note_change)
        writer.after(adds_records, sealer.wake)
    sender = Sender(database, destinations.transports, settings, health)
    reaching = Reaching(config, settings, writer, votes, addresses, sender, health)
    events = Events(settings)
    policy_changes = PolicyChanges(database, writer, store, in_force)
    file_follower = FileFollower(config, policy_changes, addresses, sender, tools, health)
    eraser = Eraser(pool, writer, store, tools, in_force, open_log, settings)
    page = Page(settings)
    resumes = Resumes(database, wakeups, settings.max_waiters)

    routes = rest_routes(
        "Handrail review service",
        settings,
        authenticator,
        RequestRoutes(requests, store, authenticator, settings.url_in_links),
        EventRoutes(events, settings.max_body_bytes),
        DecisionRoutes(votes, edits, store, settings.max_action_items, settings.max_message_length),
        ReadingRoutes(store, pool),
        GrantRoutes(grants),
        MarkRoutes(marks),
        BudgetRoutes(Budgets(store, pool)),
        ReportRoutes(pool),
        RunRoutes(pool),
        ResumeRoutes(resumes),
        KeyRoutes(keys),
        StopRoutes(Stops(database, writer, partial(enforce_new_stop, store))),
        AuditRoutes(audit_log),
        DeliveryRoutes(database, addresses),
        PolicyRoutes(policy_changes),
        ErasureRoutes(eraser.erasures, eraser.mentions),
        RestoreRoutes(database, writer, continuity),
        RunnerRoutes(Runners(database, writer, in_force, settings)),
        *reaching.routes,
    )
    sessions = Sessions(database, settings)
    routes += SignIn(settings, authenticator, sessions, page, reaching.sends_mail).routes()
    routes += page.routes()

    jobs: list[Job] = [
        *continuity.jobs,
        relay.run,
        wakeups.listen,
        partial(review_jobs.meet_deadlines, store),
        partial(review_jobs.sweep_stops, store),
        partial(review_jobs.trim_totals, pool),
        partial(review_jobs.keep_search_index, pool),
        partial(age_marks, pool, runs, reviews.table),
        sealer.run,
        *Recorder(pool, erased_among, settings, health).jobs,
        *eraser.jobs,
        *Collector(resumes, database, settings.amqp_url).jobs,
        sender.run,
        *reaching.jobs,
        file_follower.run,
        file_follower.reload,
    ]

    @asynccontextmanager
    async def lifespan() -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            stack.callback(database.close)
            stack.push_async_callback(checker.close)
            stack.push_async_callback(events.close)
            await stack.enter_async_context(tools)
            await stack.enter_async_context(in_background(*jobs))
            yield

    return build_app(settings, health, routes, lifespan, continuity=continuity)
