"""Working out whom to tell, and sending them mail."""
