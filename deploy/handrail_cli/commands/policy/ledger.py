"""A replay's totals, kept on disk, since a window may hold any number of requests."""

import sqlite3
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from handrail_review.policies.totals import Account, exact_sum

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DUE = "FROM changes WHERE total = ? AND key = ? AND at <= ?"


class DiskLedger:
    def __init__(self) -> None:
        # With no name it is a temporary file, of which SQLite keeps 2 MB in memory.
        self._database = sqlite3.connect("")
        self._database.executescript("""
            PRAGMA journal_mode = OFF;
            CREATE TABLE changes (total TEXT, key TEXT, at INTEGER, amount TEXT);
            CREATE INDEX due ON changes (total, key, at);
        """)

    def add(self, account: Account, amount: Decimal, at: datetime) -> None:
        row = (*account, _microseconds(at), str(amount))
        self._database.execute("INSERT INTO changes VALUES (?, ?, ?, ?)", row)

    def sum_at(self, account: Account, at: datetime) -> Decimal:
        """The account's sum at `at`.

        Earlier rows are merged into one, so that none is read twice.
        """
        due = (*account, _microseconds(at))
        rows = self._database.execute(f"SELECT amount {_DUE}", due)
        found = exact_sum(Decimal(amount) for (amount,) in rows)
        self._database.execute(f"DELETE {_DUE}", due)
        self.add(account, found, at)
        return found

    def close(self) -> None:
        self._database.close()


def _microseconds(moment: datetime) -> int:
    return (moment - _EPOCH) // timedelta(microseconds=1)
