"""One attempt at a mail to a person."""

from dataclasses import dataclass
from email.message import EmailMessage
from email.utils import formataddr, formatdate

from handrail_review.messages import wording
from handrail_review.messages.commands.waiting import summary_for
from handrail_review.messages.jobs.smtp import Connection
from handrail_review.messages.notice import Notice
from handrail_review.messages.storage import asked
from handrail_review.person import Person
from handrail_review.policies.policies import InForce
from handrail_review.reviews.views import show
from handrail_review.reviews.wording import link_to
from handrail_service.storage.database import Pool


@dataclass(frozen=True)
class Mailer:
    connection: Connection
    pool: Pool
    in_force: InForce
    public_url: str

    async def send(self, message_id: str, body: bytes) -> None:
        notice = Notice.model_validate_json(body)
        to = await asked.recipient(self.pool, self.in_force, notice.user_id)
        if not (to and to.email and to.channel != "none"):
            return
        if words := await self._words(notice, to.person):
            async with self.connection.use() as smtp:
                await smtp.send_message(self._mail(message_id, to.email, words))

    async def close(self) -> None:
        self.connection.close()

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
        mail, server = EmailMessage(), self.connection.server
        mail["From"] = formataddr((server.sender_name, server.sender))
        mail["To"] = to
        mail["Subject"] = words.title
        mail["Date"] = formatdate(usegmt=True)
        # The same on every attempt, by which mail programs drop a repeat.
        mail["Message-ID"] = f"<{message_id}@{server.sender.partition('@')[2]}>"
        mail["Auto-Submitted"] = "auto-generated"
        footer = "You can choose how you are told, or name a deputy, in Handrail's inbox."
        mail.set_content("\n".join([*words.lines, "", footer]), cte="quoted-printable")
        return mail
