"""One module for each `handrail` command, exposing it as `command`."""
