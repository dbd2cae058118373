"""Holding calls for their reviews, and telling those reviews what came of them."""
