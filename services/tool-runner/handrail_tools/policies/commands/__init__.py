"""Holding policies against the tools, and handing out past calls to try a draft on."""
