"""Dispatching tools, within limits and under leases."""
