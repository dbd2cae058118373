"""Telling people: webhooks and messages, sent from the outbox."""
