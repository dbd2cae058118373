"""`handrail dev`: the whole system on loopback, kept in one folder."""
