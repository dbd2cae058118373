"""Running what callers wrote, schemas and conditions, where it cannot harm the service."""
