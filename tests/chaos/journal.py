"""What clients did and saw, one JSON line each, for the checker to read."""

import json
import time
from collections import Counter


class Journal:
    def __init__(self, file):
        self.counts = Counter()
        self._file = file

    def note(self, what, /, **facts):
        self.counts[what] += 1
        self._file.write(json.dumps({"what": what, "time": round(time.time(), 3), **facts}) + "\n")
