"""Telling people, looking up who must act on what, and forgetting a person."""
