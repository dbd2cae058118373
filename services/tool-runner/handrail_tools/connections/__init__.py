"""Each user's own accounts at other services: connecting one by OAuth, and keeping its tokens."""
