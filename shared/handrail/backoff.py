"""How long to wait before trying again."""

import random


def backoff(failures: int, first: float = 0.1, longest: float = 2.0) -> float:
    """Seconds to wait after `failures` in a row, jittered so that replicas do not act in step."""
    ceiling = min(longest, first * 2.0 ** min(max(failures - 1, 0), 32))
    return random.uniform(ceiling / 2, ceiling)
