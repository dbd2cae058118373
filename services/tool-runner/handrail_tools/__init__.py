"""tool-runner: chat tools behind auth checks and approvals."""
