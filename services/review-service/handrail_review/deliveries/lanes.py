"""The part of the outbox that holds webhooks and messages."""

from sqlalchemy import Index, Table, text

WEBHOOK_LANE = "webhook"
NOTIFY_LANE = "notify"
# Spelt out, since PostgreSQL cannot match a parameter to a partial index.
IS_DELIVERY = text(f"lane IN ('{WEBHOOK_LANE}', '{NOTIFY_LANE}')")


def deliveries_index(outbox: Table) -> Index:
    """Lets each destination find its next rows without reading a dead receiver's backlog."""
    return Index(
        "outbox_deliveries", outbox.c.address, outbox.c.due_at, postgresql_where=IS_DELIVERY
    )
