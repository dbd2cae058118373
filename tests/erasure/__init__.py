"""Erasure, across the review service and the tool runner."""

import pytest

pytest.register_assert_rewrite(f"{__name__}.office")
