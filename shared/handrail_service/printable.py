"""Showing users' text so that none of it is hidden, or drives a terminal."""

import json


def printable(text: str) -> str:
    """Spell out controls, line breaks, and invisible or direction-changing characters."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else escaped(char) for char in text)


def escaped(char: str) -> str:
    """As JSON would, so that JSON text keeps its meaning."""
    written = json.dumps(char)[1:-1]
    return f"\\u{ord(char):04x}" if written == char else written
