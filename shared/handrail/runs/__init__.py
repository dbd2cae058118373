"""Runs in plain Python. Import the public names from `handrail`."""
