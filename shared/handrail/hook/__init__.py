"""`handrail-hook`, which a coding agent runs before each of its tool calls.

It starts afresh every time, so it imports nothing but the standard library.
"""
