"""Finding the calls that are queued or running, and those whose tool has changed."""
