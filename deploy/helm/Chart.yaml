apiVersion: v2
name: handrail
description: Handrail's three services, on your own PostgreSQL and RabbitMQ.
version: 0.1.0
kubeVersion: ">=1.30.0-0"
