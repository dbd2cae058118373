"""What `handrail-hook` adds to each tool call of a coding agent."""
