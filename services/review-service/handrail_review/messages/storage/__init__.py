"""Who is asked about a review, and when each is next told."""
