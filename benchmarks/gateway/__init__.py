"""The gateway beside its peers, in server CPU for each delivered event."""
