"""The tables of people and of delegations."""
