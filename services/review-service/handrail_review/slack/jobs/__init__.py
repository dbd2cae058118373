"""Listening to Slack, and posting and rewriting messages."""
