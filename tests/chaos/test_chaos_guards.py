"""The guards patch the product by name, so a change to it can break one."""

from unittest.mock import patch

import pytest

from handrail_review.policies.spans import Calendar
from tests.chaos import guards


async def test_each_guard_finds_what_it_patches_and_a_misfit_ends_the_run(tmp_path, monkeypatch):
    monkeypatch.setenv("CHAOS_FOLDER", str(tmp_path))
    try:
        for remove in guards.GUARDS.values():
            remove()
        with pytest.raises(TypeError):
            Calendar.start("span", "now", "a new argument")
    finally:
        patch.stopall()

    with pytest.raises(AssertionError, match=r"(?s)no longer fits.*positional argument"):
        await guards.fail_if_broken(tmp_path)
