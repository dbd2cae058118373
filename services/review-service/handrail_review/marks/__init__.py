"""What a run has read: the marks that calls leave, and that policies then see."""
