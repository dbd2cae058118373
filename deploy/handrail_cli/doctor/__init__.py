"""`handrail doctor`: checks that change nothing, each saying what to do about what it finds."""
