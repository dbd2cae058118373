"""The page in which reviewers decide, and signing in to it."""
