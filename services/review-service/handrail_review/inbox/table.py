"""Where sessions are kept, so that any replica knows them and signing out ends them."""

from sqlalchemy import Column, DateTime, Index, LargeBinary, MetaData, Table, Text


def sessions_table(metadata: MetaData) -> Table:
    return Table(
        "sessions",
        metadata,
        Column("id", LargeBinary, primary_key=True),
        Column("user_id", Text, nullable=False),
        Column("tokens", LargeBinary, nullable=False),
        Column("expires_at", DateTime(timezone=True), nullable=False),
        Index("sessions_user", "user_id", "expires_at"),
        Index("sessions_expiry", "expires_at"),
    )
