"""Stored calls: their states, their rows, and what callers may do with them."""
