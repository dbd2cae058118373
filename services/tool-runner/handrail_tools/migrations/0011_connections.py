"""Users' own accounts at other services."""

from alembic import op

revision = "0011"
down_revision = "0010"

STATEMENTS = """
    CREATE TABLE handrail_tools.accounts (
        user_id text,
        name text,
        id text NOT NULL,
        label text,
        terms text NOT NULL,
        scopes text[] NOT NULL,
        sealed bytea NOT NULL,
        connected_at timestamptz NOT NULL,
        in_force_at timestamptz NOT NULL,
        renew_at timestamptz,
        expires_at timestamptz,
        leased_until timestamptz,
        PRIMARY KEY (user_id, name)
    );
    CREATE TABLE handrail_tools.sign_ins (
        user_id text,
        name text,
        state text,
        sealed bytea NOT NULL,
        expires_at timestamptz NOT NULL,
        PRIMARY KEY (user_id, name, state)
    );
    CREATE TABLE handrail_tools.oauth_clients (
        name text,
        purpose text,
        sealed bytea NOT NULL,
        expires_at timestamptz NOT NULL,
        PRIMARY KEY (name, purpose)
    )
"""


def upgrade() -> None:
    for statement in STATEMENTS.split(";"):
        op.execute(statement)
