"""Following the event stream in RabbitMQ."""
