"""The review service beside LangGraph, at a million reviews, and with many waiting requests."""
