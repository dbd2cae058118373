"""ws-gateway: events from RabbitMQ to WebSocket subscriptions."""
