"""What runs in a worker. It imports little, so that a worker starts quickly and stays small."""
