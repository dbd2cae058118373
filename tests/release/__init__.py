"""The two promises: what a release stored opens whole, and its SDK works with today's servers.

`formats/` has a folder for each release that changed a format, which record.py filled by running
that release. Each story in review_stories.py and call_stories.py has a `store`, which the release
ran, and a `finish`, which today's services run on its migrated dump. test_new_features.py tries
the same dumps with a file, and with requests, that no release knew.

To cover something newly stored, add a story whose `since` is the next release. When that is made:

    RELEASE=<its commit> make test ARGS=tests/release/record.py
"""

import pytest

pytest.register_assert_rewrite(
    *(f"{__name__}.{name}" for name in ("api", "call_stories", "review_stories", "stored"))
)
