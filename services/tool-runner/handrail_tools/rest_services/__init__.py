"""The operations of REST services, as tools made from their OpenAPI documents."""
