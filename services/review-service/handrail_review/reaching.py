"""Wiring people, and the mail and Slack messages that reach them."""

from dataclasses import dataclass
from functools import partial
from typing import Self
from urllib.parse import urlsplit

from handrail.errors import ConfigurationError
from handrail.models.people import Channel
from handrail_review.deliveries.addresses import MAIL, SLACK, SLACK_UPDATES, Address, AddressBook
from handrail_review.deliveries.jobs.sender import Sender
from handrail_review.deliveries.jobs.transports import Transport
from handrail_review.messages.commands.forgetting import forget
from handrail_review.messages.jobs import teller
from handrail_review.messages.jobs.mail import Mailer
from handrail_review.messages.jobs.smtp import Connection
from handrail_review.messages.mail_server import MailServer
from handrail_review.messages.routes import ReachRoutes
from handrail_review.messages.storage.queue import tell_deputy
from handrail_review.people import jobs as people_jobs
from handrail_review.people.commands import Delegations, People
from handrail_review.people.routes import DelegationRoutes, PeopleRoutes
from handrail_review.reviews.commands.votes import Votes
from handrail_review.settings import ReviewSettings
from handrail_review.slack.commands.api import SlackApi
from handrail_review.slack.commands.links import Links
from handrail_review.slack.commands.presses import Presses
from handrail_review.slack.jobs.bot import Bot
from handrail_review.slack.jobs.messages import Poster, Updater
from handrail_review.slack.jobs.socket import Socket, count_connections
from handrail_review.slack.routes import SlackRoutes
from handrail_service.configuration.file import ConfigFile
from handrail_service.configuration.tables.base import expand_variables
from handrail_service.configuration.tables.messages import MessagesTable, SlackTable
from handrail_service.process.background import Job
from handrail_service.process.health import Health
from handrail_service.storage.writer import Writer


@dataclass(frozen=True)
class Channels:
    """What `[messages]` and `[slack]` say."""

    mail: MailServer | None
    slack: SlackApi | None

    @classmethod
    def read(cls, config: ConfigFile, public_url: str) -> Self:
        url = config.section("messages", MessagesTable, MessagesTable()).mail
        own_host = urlsplit(public_url).hostname or "localhost"
        try:
            mail = None if url is None else MailServer.at(expand_variables(url), own_host)
        except ValueError as error:
            raise ConfigurationError(f"{config.path}: messages.mail: {error}") from None
        if "slack" not in config.sections:
            return cls(mail, None)
        try:
            blank = SlackTable(bot_token="", app_token="")
            return cls(mail, SlackApi(config.section("slack", SlackTable, blank)))
        except ValueError as error:
            raise ConfigurationError(f"{config.path}: slack.{error}") from None


class Reaching:
    """Its `routes` and `jobs` are the app's to serve and to run."""

    def __init__(
        self,
        config: ConfigFile,
        settings: ReviewSettings,
        writer: Writer,
        votes: Votes,
        addresses: AddressBook,
        sender: Sender,
        health: Health,
    ) -> None:
        database, public_url = votes.store.database, settings.url_in_links
        pool, channels = database.unhurried, Channels.read(config, public_url)
        in_force = votes.in_force
        links = Links(database, writer, is_offered=channels.slack is not None)
        self.sends_mail = channels.mail is not None
        self.jobs: list[Job] = [partial(people_jobs.tidy, pool)]

        connections = count_connections(health)
        transports: dict[Address, Transport] = {}
        offered: list[Channel] = []
        if channels.mail:
            offered.append("mail")
            transports[MAIL] = Mailer(Connection(channels.mail), pool, in_force, public_url)
        if api := channels.slack:
            offered.append("slack")
            updater = Updater(api, database, in_force, public_url)
            transports |= {SLACK: Poster(updater), SLACK_UPDATES: updater}
            bot = Bot(api, links, Presses(database, votes), settings.max_message_length)
            self.jobs.append(Socket(bot, connections.labels("socket")).run)
            self.jobs.append(partial(teller.keep_following_access, pool, in_force))
        addresses.personal = ways = list(transports)
        sender.reach_people_by(transports)
        self.jobs += [
            partial(teller.keep_telling, pool, in_force, ways),
            partial(teller.tidy, pool),
        ]

        self.routes = [
            PeopleRoutes(People(database, writer, in_force, offered, forget)),
            DelegationRoutes(Delegations(database, writer, tell_deputy)),
            ReachRoutes(pool, in_force, ways),
            SlackRoutes(links),
        ]
