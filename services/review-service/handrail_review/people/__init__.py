"""The people who have signed in, their Slack accounts, and their deputies."""
