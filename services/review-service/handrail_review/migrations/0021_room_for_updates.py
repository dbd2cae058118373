"""Room on each page of recorded runs, so that updating a row need not touch its five indexes."""

from alembic import op

revision = "0021"
down_revision = "0020"


def upgrade() -> None:
    op.get_bind().exec_driver_sql("ALTER TABLE handrail_review.recorded_runs SET (fillfactor = 50)")
