"""Private PostgreSQL, RabbitMQ and Handrail processes on loopback, with no Docker and no root.

`handrail dev`, the tests and the benchmarks all start their servers through these modules.
"""
