"""The one way in which the hook says no."""


class Blocked(Exception):
    """The tool must not run. The text is for the model, and for the person at the laptop."""
