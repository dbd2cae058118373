"""What a user does with their connections, and what a call needs of them."""
