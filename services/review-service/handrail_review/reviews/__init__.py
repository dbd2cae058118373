"""Reviews: their rules, how they are stored, and their routes."""
