"""The `handrail` command: how the system is started and operated."""
