"""Calling Slack, linking accounts, and answering presses."""
