"""What a run cannot wait for: leases of a minute, and midnight."""

import struct
import zoneinfo
from datetime import timedelta
from unittest.mock import patch

from handrail_review.resumes import commands as resumes
from handrail_tools.connections.commands import accounts

RESUME_LEASE = timedelta(seconds=2)
# It outlasts a runner's freeze, as the real one would.
REFRESH_LEASE_SECONDS = 10


def put_midnight_at(moment, folder):
    """Write the time zone `Chaos`, as a TZif file with one offset and no transitions."""
    counts = struct.pack(">6l", 0, 0, 0, 0, 1, 4)
    offset = struct.pack(">lBB", -moment % 86400, 0, 0)
    (folder / "zones").mkdir()
    (folder / "zones/Chaos").write_bytes(b"TZif" + bytes(16) + counts + offset + b"CHA\0")


def hurry(folder):
    """For each process of a service, as it starts."""
    zoneinfo.reset_tzpath([folder / "zones", *zoneinfo.TZPATH])
    patch.object(resumes, "LEASE", RESUME_LEASE).start()
    patch.object(accounts, "SECONDS_OF_A_LEASE", REFRESH_LEASE_SECONDS).start()
