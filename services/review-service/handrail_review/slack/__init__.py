"""Direct messages in Slack, and deciding there."""
