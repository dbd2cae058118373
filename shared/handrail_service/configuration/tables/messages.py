"""The tables that say where news of a review goes."""




from handrail_service.configuration.tables.base import Section


class WebhookTable(Section):
    url: str
    secret: str
