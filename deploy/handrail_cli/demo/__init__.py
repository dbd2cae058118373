"""The sample agent of `handrail dev --demo`."""
