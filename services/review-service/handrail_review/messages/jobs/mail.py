"""One attempt at a mail to a person."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from email.message import EmailMessage
from email.utils import formataddr, formatdate

import aiosmtplib

from handrail import proxies
from handrail_review.deliveries.jobs.transports import Hopeless, Throttled, Undelivered, cause_of
from handrail_review.messages import wording
from handrail_review.messages.commands import summary_for
from handrail_review.messages.mail_server import MailServer
from handrail_review.messages.notice import Notice
from handrail_review.messages.storage import asked
from handrail_review.person import Person
from handrail_review.reviews.views import show
from handrail_review.reviews.wording import link_to
from handrail_service.storage.database import Pool


@dataclass(frozen=True)
class Mailer:
    server: MailServer
    pool: Pool
    public_url: str

    async def send(self, message_id: str, body: bytes) -> None:
        notice = Notice.model_validate_json(body)
        to = await asked.recipient(self.pool, notice.user_id)
        if not (to and to.email and to.channel != "none"):
            return
        if words := await self._words(notice, to.person):
            async with connected_to(self.server) as smtp:
                await smtp.send_message(self._mail(message_id, to.email, words))

    async def close(self) -> None:
        """Each mail has a connection of its own."""

    async def _words(self, notice: Notice, person: Person) -> wording.Words | None:
        if notice.reason == "summary":
            words = await summary_for(self.pool, person)
            return words and wording.Words(words.title, [self.public_url, "", *words.lines])
        for review in await asked.outlines(self.pool, [notice.review_id]):
            if notice.still_holds(review, person):
                shown, link = show(review), link_to(self.public_url, notice.review_id)
                title = f"{wording.call_to_act(shown, notice.reason)}: {wording.action_of(shown)}"
                lines = wording.particulars(shown, wording.is_asked_as_deputy(review, person))
                return wording.Words(title, [link, "", *lines])
        return None

    def _mail(self, message_id: str, to: str, words: wording.Words) -> EmailMessage:
        mail = EmailMessage()
        mail["From"] = formataddr((self.server.sender_name, self.server.sender))
        mail["To"] = to
        mail["Subject"] = words.title
        mail["Date"] = formatdate(usegmt=True)
        # The same on every attempt, by which mail programs drop a repeat.
        mail["Message-ID"] = f"<{message_id}@{self.server.sender.partition('@')[2]}>"
        mail["Auto-Submitted"] = "auto-generated"
        footer = "You can choose how you are told, or name a deputy, in Handrail's inbox."
        mail.set_content("\n".join([*words.lines, "", footer]), cte="quoted-printable")
        return mail


@asynccontextmanager
async def connected_to(server: MailServer) -> AsyncIterator[aiosmtplib.SMTP]:
    """Signed in. A failure is `Undelivered`, without the server's words, which quote addresses."""
    smtp = aiosmtplib.SMTP(
        hostname=server.host,
        port=server.port,
        username=server.user,
        password=server.password,
        use_tls=server.is_tls,
        start_tls=server.starts_tls,
        tls_context=proxies.tls_context(),
        local_hostname=server.sender.partition("@")[2].encode("idna").decode(),
    )
    try:
        async with smtp:
            yield smtp
    except aiosmtplib.SMTPRecipientsRefused as error:
        code = error.recipients[0].code
        refusal = Hopeless if code >= 500 else Undelivered
        raise refusal(f"The mail server refused the recipient, with {code}") from None
    except aiosmtplib.SMTPAuthenticationError as error:
        cause = f"The mail server refused the user or the password, with {error.code}"
        raise Throttled(cause, None) from None
    except aiosmtplib.SMTPResponseException as error:
        raise Undelivered(f"The mail server answered {error.code}") from None
    except OSError as error:
        raise Throttled(f"The mail server cannot be reached: {cause_of(error)}", None) from None
    except aiosmtplib.SMTPException as error:
        # These are the library's own words, such as that STARTTLS is not offered.
        raise Undelivered(f"The mail server cannot be used: {error.message}") from None
    finally:
        smtp.close()
