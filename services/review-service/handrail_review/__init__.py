"""review-service: human-in-the-loop reviews in PostgreSQL, behind REST, with an inbox."""
