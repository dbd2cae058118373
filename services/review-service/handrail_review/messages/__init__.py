"""Telling whoever must act: who that is, mail, reminders, and summaries of a flood."""
