"""The tables that say where news of a review goes. Only the review service expands `${NAME}`."""

from handrail_service.configuration.tables.base import Section


class WebhookTable(Section):
    url: str
    secret: str


class MessagesTable(Section):
    mail: str | None = None


class SlackTable(Section):
    bot_token: str
    app_token: str
    api_url: str = "https://slack.com/api"
