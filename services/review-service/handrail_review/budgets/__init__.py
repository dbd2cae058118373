"""Totals as they stand against their limits, read as policies read them."""
