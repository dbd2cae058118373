"""Marks, whose each total is, sending back, changed tools, and the groups behind each grant."""

from alembic import op

revision = "0020"
down_revision = "0019"

STATEMENTS = """
    ALTER TABLE handrail_review.reviews
        ADD COLUMN revises text,
        ADD COLUMN connection json,
        ADD COLUMN marks json,
        ADD COLUMN revise boolean NOT NULL DEFAULT false,
        ADD COLUMN tool_fingerprint text,
        ADD COLUMN tool_changed_at timestamptz;
    CREATE INDEX reviews_sent_back ON handrail_review.reviews (graph_exec_id) WHERE revise;
    CREATE INDEX reviews_sent_back_lately ON handrail_review.reviews (reviewed_at) WHERE revise;
    CREATE UNIQUE INDEX reviews_revises ON handrail_review.reviews (revises)
        WHERE revises IS NOT NULL;

    CREATE TABLE handrail_review.marks (
        agent text NOT NULL,
        user_id text NOT NULL,
        graph_exec_id text NOT NULL,
        name text NOT NULL,
        node_id text NOT NULL,
        node_exec_id text,
        set_in text,
        set_at timestamptz NOT NULL,
        used_at timestamptz NOT NULL,
        PRIMARY KEY (agent, user_id, graph_exec_id, name)
    );
    CREATE INDEX marks_age ON handrail_review.marks (used_at);

    ALTER TABLE handrail_review.accounts ADD COLUMN given_back numeric NOT NULL DEFAULT 0;
    CREATE TABLE handrail_review.account_holders (
        total text NOT NULL,
        key text NOT NULL,
        per json NOT NULL,
        PRIMARY KEY (total, key),
        FOREIGN KEY (total, key) REFERENCES handrail_review.accounts ON DELETE CASCADE
    );

    ALTER TABLE handrail_review.grants ADD COLUMN giver_groups text[]
"""
# Which group let a giver decide was not kept, so it is any that their review had asked.
GIVERS_GROUPS = """
    UPDATE handrail_review.grants AS given SET giver_groups = ARRAY(
        SELECT substr(asked, 7) FROM json_array_elements_text(audience) AS asked
        WHERE starts_with(asked, 'group:')
    ) FROM handrail_review.reviews AS origin
    WHERE origin.node_exec_id = given.node_exec_id
        AND given.revoked_at IS NULL AND given.expires_at > now()
        AND NOT audience::jsonb ? ('user:' || granted_by)
        AND NOT (granted_by = origin.user_id AND terms ->> 'reviewers' = '[]')
"""


def upgrade() -> None:
    for statement in (*STATEMENTS.split(";"), GIVERS_GROUPS):
        op.get_bind().exec_driver_sql(statement)
