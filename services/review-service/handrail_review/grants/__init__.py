"""Standing approvals."""
