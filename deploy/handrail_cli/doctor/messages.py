"""Whether the mail server and Slack accept the review service. Nothing is sent to anyone."""

import asyncio
from collections.abc import Awaitable

from handrail.errors import HandrailError
from handrail.loopback import is_loopback
from handrail_cli.doctor.finding import Finding
from handrail_review.deliveries.jobs.transports import Undelivered
from handrail_review.messages.jobs.smtp import Connection
from handrail_review.messages.mail_server import MailServer
from handrail_review.reaching import Channels
from handrail_review.settings import ReviewSettings
from handrail_review.slack.commands.api import SlackApi
from handrail_service.configuration.file import ConfigFile

TIMEOUT = 15.0


async def check() -> list[Finding]:
    try:
        settings = ReviewSettings.from_environment()
        public_url = settings.url_in_links
        channels = Channels.read(ConfigFile.read(settings.config), public_url)
    except HandrailError:
        return []  # The check of the service's start-up reports it.
    found = []
    if channels.mail:
        found.append(await _finding("mail", _try_mail(channels.mail), "Check [messages] mail."))
    if channels.slack:
        advice = "Check [slack], and that the app is installed with Socket Mode on."
        found.append(await _finding("slack", _try_slack(channels.slack), advice))
    if found and not settings.public_url and is_loopback(public_url):
        detail = f"links in messages lead to {public_url}"
        found.append(Finding("messages", "warning", detail, "Set HANDRAIL_PUBLIC_URL."))
    return found


async def _finding(name: str, attempt: Awaitable[str], advice: str) -> Finding:
    try:
        return Finding(name, "ok", await asyncio.wait_for(attempt, TIMEOUT))
    except Undelivered as error:
        return Finding(name, "problem", str(error), advice)
    except TimeoutError:
        return Finding(name, "problem", f"no answer in {TIMEOUT:g} s", advice)


async def _try_mail(server: MailServer) -> str:
    async with Connection(server).use() as smtp:
        await smtp.mail(server.sender)
        await smtp.quit()
    return f"the server takes mail from {server.sender}"


async def _try_slack(api: SlackApi) -> str:
    try:
        workspace = await api.workspace()
        await api.socket_url()  # Opening it would take presses from the service.
    finally:
        await api.close()
    return f"both tokens work, in the workspace {workspace}"
