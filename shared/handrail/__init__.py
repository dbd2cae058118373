"""The Handrail SDK."""
