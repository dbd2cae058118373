"""Reading the address of a mail server. It is a secret, so no error quotes it."""

from dataclasses import dataclass, field
from email.utils import parseaddr
from typing import Self
from urllib.parse import parse_qsl, unquote, urlsplit

from handrail.loopback import is_loopback
from handrail_review.people.introduction import is_address

# The last two are how a policy's `notify` spells the same server.
_PORTS = {"smtp": 25, "smtps": 465, "mailto": 25, "mailtos": 587}
_SUBMISSION_PORT = 587
_STARTTLS = {"yes": True, "true": True, "no": False, "false": False}
_FORM = (
    "must look like smtp://user:password@host:587?from=handrail@example.org, "
    "with any / ? # % [ or ] in the password percent-encoded"
)


@dataclass(frozen=True)
class MailServer:
    host: str
    port: int
    user: str | None
    password: str | None = field(repr=False)
    is_tls: bool
    starts_tls: bool | None
    """None: if the server offers it."""
    sender_name: str
    sender: str

    @classmethod
    def at(cls, url: str, own_host: str) -> Self:
        """Raises `ValueError`. With no sender given, it is the user, or `handrail@own_host`."""
        try:
            parts = urlsplit(url.strip())
            port = parts.port
        except ValueError:
            raise ValueError(_FORM) from None
        if parts.scheme not in _PORTS or not parts.hostname or parts.path.strip("/") or "#" in url:
            raise ValueError(_FORM)
        # In an address, a plus is a plus.
        options = dict(parse_qsl(parts.query.replace("+", "%2B"), keep_blank_values=True))
        starttls = options.get("starttls", "").lower()
        if options.keys() - {"from", "starttls"} or (starttls and starttls not in _STARTTLS):
            raise ValueError("takes only the options from=ADDRESS, and starttls=yes or no")
        user, password = (unquote(x) if x else None for x in (parts.username, parts.password))
        if bool(user) != bool(password):
            raise ValueError("needs both a user and a password, or neither")
        usual = user if user and is_address(user) else f"handrail@{own_host}"
        name, sender = parseaddr(options.get("from", usual))
        if not (is_address(sender) and sender.isascii() and name.isprintable()):
            raise ValueError("needs a sender, whose address is ASCII: ?from=handrail@example.org")
        is_tls = parts.scheme == "smtps" or port == _PORTS["smtps"]
        guards_password = password and not is_loopback(f"//{parts.netloc}")
        needs_tls = True if guards_password or parts.scheme == "mailtos" else None
        return cls(
            parts.hostname,
            port or (_SUBMISSION_PORT if user and not is_tls else _PORTS[parts.scheme]),
            user,
            password,
            is_tls,
            False if is_tls else _STARTTLS.get(starttls, needs_tls),
            name or "Handrail",
            sender,
        )
