"""Resume queues over HTTP, for agents that have no broker login.

Both services publish every resume message to RabbitMQ. While workers ask for a queue here, a job
moves its messages into PostgreSQL, which can lease one to a worker that holds no connection.
"""
