"""Finding some text in what a service stores."""
