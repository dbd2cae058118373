"""Counts of uncounted approvals move from `unknown NAME` to their own total, and get an index.

They named no account, so they take the key that makes none unknown.
"""

from alembic import op

revision = "0023"
down_revision = "0022"

IS_OLD = "key = '' AND starts_with(total, 'unknown ')"
NEW_NAME = "substr(total, length('unknown ') + 1)"

STATEMENTS = [
    # A total may have both counts. Readings are running sums, and the old count's all came first.
    """UPDATE handrail_review.account_marks AS later
    SET approved = later.approved + earlier.approved FROM handrail_review.accounts AS earlier
    WHERE (earlier.total, earlier.key) = ('unknown ' || later.total, '') AND later.key = ' unknown'
    """,
    f"UPDATE handrail_review.account_marks SET total = {NEW_NAME}, key = ' unknown' WHERE {IS_OLD}",
    f"""WITH earlier AS (DELETE FROM handrail_review.accounts WHERE {IS_OLD} RETURNING *)
    INSERT INTO handrail_review.accounts AS later
        (total, key, waiting, approved, changed_at, opened_at)
    SELECT {NEW_NAME}, ' unknown', waiting, approved, changed_at, opened_at FROM earlier
    ON CONFLICT (total, key) DO UPDATE
    SET approved = later.approved + excluded.approved, opened_at = excluded.opened_at
    """,
    """CREATE INDEX accounts_uncounted ON handrail_review.accounts (total)
    WHERE key LIKE '% unknown'
    """,
]


def upgrade() -> None:
    for statement in STATEMENTS:
        op.get_bind().exec_driver_sql(statement)
