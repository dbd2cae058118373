"""What the tables of `handrail.toml` may hold."""
