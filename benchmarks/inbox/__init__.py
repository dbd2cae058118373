"""Typing and scrolling in the inbox."""
