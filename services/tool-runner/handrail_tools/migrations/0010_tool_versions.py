"""The tool and the account that each call was made for, and the tools that each replica has."""

from alembic import op

revision = "0010"
down_revision = "0009"

STATEMENTS = """
    ALTER TABLE handrail_tools.operations
    ADD COLUMN tool_version text, ADD COLUMN account_id text,
    ADD COLUMN tool_changed_at timestamptz;

    CREATE TABLE handrail_tools.replicas (
        id text PRIMARY KEY,
        tools json NOT NULL,
        alive_until timestamptz NOT NULL
    )
"""


def upgrade() -> None:
    for statement in STATEMENTS.split(";"):
        op.execute(statement)
