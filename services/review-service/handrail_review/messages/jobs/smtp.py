"""The connection to the mail server."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

import aiosmtplib

from handrail import proxies
from handrail_review.deliveries.jobs.transports import Hopeless, Throttled, Undelivered, cause_of
from handrail_review.messages.mail_server import MailServer

IDLE_SECONDS = 1.0
# Servers limit both how often one signs in, and the mails of one connection.
MAILS_A_CONNECTION = 20


class Connection:
    """For one task at a time. Mails that follow each other share a sign-in."""

    def __init__(self, server: MailServer) -> None:
        self.server = server
        self._smtp: aiosmtplib.SMTP | None = None
        self._closing: asyncio.TimerHandle | None = None
        self._uses = 0

    @asynccontextmanager
    async def use(self) -> AsyncIterator[aiosmtplib.SMTP]:
        """Signed in. A failure is `Undelivered`."""
        if self._closing:
            self._closing.cancel()
        try:
            with _in_our_words():
                if not (self._smtp and self._smtp.is_connected and self._uses < MAILS_A_CONNECTION):
                    self.close()
                    self._smtp, self._uses = _client_of(self.server), 0
                    await self._smtp.connect()
                self._uses += 1
                yield self._smtp
        except BaseException:
            self.close()
            raise
        self._closing = asyncio.get_running_loop().call_later(IDLE_SECONDS, self.close)

    def close(self) -> None:
        if self._smtp:
            self._smtp.close()
            self._smtp = None


def _client_of(server: MailServer) -> aiosmtplib.SMTP:
    return aiosmtplib.SMTP(
        hostname=server.host,
        port=server.port,
        username=server.user,
        password=server.password,
        use_tls=server.is_tls,
        start_tls=server.starts_tls,
        tls_context=proxies.tls_context(),
        local_hostname=server.sender.partition("@")[2],
    )


@contextmanager
def _in_our_words() -> Iterator[None]:
    """The server's own words quote addresses."""
    try:
        yield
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
