"""A read-only call through to a stdio MCP server, beside other gateways."""
