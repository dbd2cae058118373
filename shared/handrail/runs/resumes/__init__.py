"""Where a resume worker gets its messages, and how it handles them."""
