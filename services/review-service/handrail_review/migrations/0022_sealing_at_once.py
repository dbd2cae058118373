"""Sealing writes a batch by one statement, which costs half as much as one for each record."""

from alembic import op

revision = "0022"
down_revision = "0021"

# One call takes the lock, chains and commits, so a frozen replica never holds the lock.
# With `=` for BETWEEN, a plan that was made while the log was small would read all of it.
SEAL = """
CREATE OR REPLACE FUNCTION handrail_review.seal_audit_records(most integer) RETURNS integer
LANGUAGE plpgsql SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off AS $$
DECLARE
    head_seq bigint;
    head_hash bytea;
    unsealed record;
    ids bigint[] := '{}';
    hashes bytea[] := '{}';
    bytes bigint := 0;
BEGIN
    PERFORM pg_advisory_xact_lock(hashtext('handrail_review.audit_records'));
    SELECT seq, hash INTO head_seq, head_hash FROM handrail_review.audit_records
    WHERE seq IS NOT NULL ORDER BY seq DESC LIMIT 1;
    head_seq := coalesce(head_seq, 0);
    head_hash := coalesce(head_hash, decode(repeat('00', 32), 'hex'));
    FOR unsealed IN
        SELECT id, body FROM handrail_review.audit_records
        WHERE seq IS NULL ORDER BY id LIMIT most
    LOOP
        head_hash := sha256(head_hash || convert_to(unsealed.body, 'UTF8'));
        ids := array_append(ids, unsealed.id);
        hashes := array_append(hashes, head_hash);
        bytes := bytes + octet_length(unsealed.body);
        EXIT WHEN bytes > 64 * 1024 * 1024;
    END LOOP;
    UPDATE handrail_review.audit_records AS stored SET seq = head_seq + place, hash = link.hash
    FROM unnest(ids, hashes) WITH ORDINALITY AS link (id, hash, place)
    WHERE stored.id BETWEEN link.id AND link.id;
    RETURN cardinality(ids);
END $$
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SEAL)
