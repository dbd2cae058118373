"""Tests against others' programs and documents, which take 800 MB: `make test-outside`."""
