"""Where to tell people. Addresses come from the operator's file alone, and are secrets."""

import hashlib
import re
from dataclasses import dataclass, field
from typing import Self

from handrail.errors import ConfigurationError
from handrail_review.deliveries.addresses import NOTIFY_LANE, WEBHOOK_LANE, Address
from handrail_review.deliveries.jobs.transports import Messenger, Transport, WebhookClient
from handrail_service.configuration.file import ConfigFile
from handrail_service.configuration.tables.base import expand_variables
from handrail_service.configuration.tables.messages import WebhookTable
from handrail_service.configuration.tables.policies import PolicyTable


@dataclass(frozen=True)
class Destinations:
    webhooks: list[Address] = field(default_factory=list)
    by_policy: dict[str, list[Address]] = field(default_factory=dict)
    transports: dict[Address, Transport] = field(default_factory=dict)

    @classmethod
    def read(cls, config: ConfigFile) -> Self:
        """Raise `ConfigurationError`, naming the key, for an address that could never work."""
        found, key = cls(), ""
        try:
            for number, webhook in enumerate(config.section("webhook", list[WebhookTable], [])):
                key = f"webhook.{number}"
                found._add_webhook(webhook)
            for number, policy in enumerate(config.section("policy", list[PolicyTable], [])):
                found.by_policy[policy.name] = []
                for place, url in enumerate(policy.notify):
                    key = f"policy.{number}.notify.{place}"
                    found._add_messenger(policy.name, url)
        except ValueError as error:
            raise ConfigurationError(f"{config.path}: {key}: {error}") from None
        return found

    def _add_webhook(self, webhook: WebhookTable) -> None:
        address = Address(WEBHOOK_LANE, _name(webhook.url))
        if address in self.transports:
            raise ValueError("an earlier webhook has the same url")
        url, secret = map(expand_variables, (webhook.url, webhook.secret))
        self.transports[address] = WebhookClient(url, secret)
        self.webhooks.append(address)

    def _add_messenger(self, policy: str, url: str) -> None:
        address = Address(NOTIFY_LANE, _name(url))
        if address not in self.transports:
            self.transports[address] = Messenger(expand_variables(url))
        if address not in (told := self.by_policy[policy]):
            told.append(address)


def _name(written: str) -> str:
    """Made from the address as written, so that it outlasts a change of a variable's value."""
    if re.fullmatch(r"\$\{\w+\}", written):
        return written
    # In a chat service's URL even the host is a token, so only a web address shows its host.
    shown = re.match(r"https?://[\w.-]+(:\d+)?(?=/|$)(?!.*@)|\w+://|", written)
    return f"{shown[0] if shown else ''}#{hashlib.sha256(written.encode()).hexdigest()[:8]}"
