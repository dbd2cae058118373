# Handrail behind one address, http://localhost:8080. See docs/how-to/deploying.md.
#
#   deploy/new-secrets.sh
#   docker compose -f deploy/compose.yaml up --build --wait
#
# Optional files beside this one: settings.env for all three services, and review.env and
# tools.env for what only that service should know, such as your tools' credentials.
# Compose lets a value under `environment` override those files.
name: handrail

x-settings: &settings
  # Empty where settings.env gives HANDRAIL_JWKS_URL. No service starts with neither.
  HANDRAIL_JWT_SECRET: ${HANDRAIL_JWT_SECRET:-}
  HANDRAIL_ROOT_PATH: ${HANDRAIL_ROOT_PATH:-}
  # Only the proxy can reach the services, and it overwrites X-Forwarded-For.
  FORWARDED_ALLOW_IPS: "*"

x-rest-settings: &rest-settings
  <<: *settings
  HANDRAIL_SERVICE_KEY: ${HANDRAIL_SERVICE_KEY:?run deploy/new-secrets.sh}
  HANDRAIL_CONFIG: /etc/handrail/handrail.toml
  # Only a default, so that settings.env can give HANDRAIL_PUBLIC_URL or HANDRAIL_MCP_URL.
  HANDRAIL_PROXY_URL: ${HANDRAIL_PUBLIC_URL:-http://localhost:${HANDRAIL_PORT:-8080}${HANDRAIL_ROOT_PATH:-}}

x-image: &image
  build:
    context: ..
    dockerfile: deploy/Dockerfile
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]

x-service: &service
  <<: *image
  restart: unless-stopped
  # Longer than HANDRAIL_DRAIN_TIMEOUT, so that running tools can finish.
  stop_grace_period: 35s
  depends_on:
    migrate: {condition: service_completed_successfully}
    rabbitmq: {condition: service_healthy}

x-health: &health
  interval: 10s
  timeout: 8s
  retries: 6
  start_period: 60s

# Docker can give every container HTTP_PROXY, which a health check must not use.
x-fetch: &fetch >-
  import sys; from urllib.request import ProxyHandler, build_opener;
  build_opener(ProxyHandler({})).open(sys.argv[1], timeout=6)

x-settings-file: &settings-file {path: settings.env, required: false}

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: handrail
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run deploy/new-secrets.sh}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, handrail]

  rabbitmq:
    image: rabbitmq:4.2
    restart: unless-stopped
    # RabbitMQ files its data under its host name.
    hostname: rabbitmq
    user: rabbitmq
    configs:
      - {source: rabbitmq-plugins, target: /etc/rabbitmq/enabled_plugins}
      - {source: rabbitmq-settings, target: /etc/rabbitmq/conf.d/50-handrail.conf}
      - {source: rabbitmq-users, target: /etc/rabbitmq/users.json}
    volumes: ["rabbitmq:/var/lib/rabbitmq"]
    # For programs that use the broker themselves.
    ports: ["${HANDRAIL_BIND:-127.0.0.1}:${RABBITMQ_PORT:-5672}:5672"]
    healthcheck:
      <<: *health
      test: [CMD, rabbitmq-diagnostics, --quiet, check_port_listener, "5552"]

  migrate:
    <<: *image
    command: [migrate]
    environment:
      HANDRAIL_DATABASE_URL: postgresql://handrail:${POSTGRES_PASSWORD:?run deploy/new-secrets.sh}@postgres:5432/handrail
      HANDRAIL_REVIEW_DATABASE_USER: handrail_review:${POSTGRES_REVIEW_PASSWORD:?run deploy/new-secrets.sh}
      HANDRAIL_TOOLS_DATABASE_USER: handrail_tools:${POSTGRES_TOOLS_PASSWORD:?run deploy/new-secrets.sh}
    depends_on:
      postgres: {condition: service_healthy}

  gateway:
    <<: *service
    command: [serve, gateway, --host, 0.0.0.0, --port, "8001"]
    env_file: [*settings-file]
    environment:
      <<: *settings
      HANDRAIL_AMQP_URL: amqp://gateway:${RABBITMQ_GATEWAY_PASSWORD:?run deploy/new-secrets.sh}@rabbitmq:5672/
      HANDRAIL_STREAM_URL: rabbitmq-stream://gateway:${RABBITMQ_GATEWAY_PASSWORD:-}@rabbitmq:5552/
    ulimits: {nofile: 65536}
    healthcheck:
      <<: *health
      test: [CMD, python, -c, *fetch, "http://127.0.0.1:8001/readyz"]

  review:
    <<: *service
    command: [serve, review, --host, 0.0.0.0, --port, "8006"]
    env_file: [*settings-file, {path: review.env, required: false}]
    environment:
      <<: *rest-settings
      HANDRAIL_DATABASE_URL: postgresql://handrail_review:${POSTGRES_REVIEW_PASSWORD:-}@postgres:5432/handrail
      HANDRAIL_AMQP_URL: amqp://review:${RABBITMQ_REVIEW_PASSWORD:?run deploy/new-secrets.sh}@rabbitmq:5672/
      HANDRAIL_STREAM_URL: rabbitmq-stream://review:${RABBITMQ_REVIEW_PASSWORD:-}@rabbitmq:5552/
      HANDRAIL_PERSONAL_KEY_NODES: ${HANDRAIL_PERSONAL_KEY_NODES:-}
      HANDRAIL_TOOLS_INTERNAL_URL: http://tools:8007
      HANDRAIL_AUDIT_KEY: ${HANDRAIL_AUDIT_KEY:?run deploy/new-secrets.sh}
      HANDRAIL_SESSION_SECRET: ${HANDRAIL_SESSION_SECRET:?run deploy/new-secrets.sh}
    volumes: ["./config:/etc/handrail:ro"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, *fetch, "http://127.0.0.1:8006/readyz"]

  tools:
    <<: *service
    command: [serve, tools, --host, 0.0.0.0, --port, "8007"]
    env_file: [*settings-file, {path: tools.env, required: false}]
    environment:
      <<: *rest-settings
      HANDRAIL_DATABASE_URL: postgresql://handrail_tools:${POSTGRES_TOOLS_PASSWORD:-}@postgres:5432/handrail
      HANDRAIL_AMQP_URL: amqp://tools:${RABBITMQ_TOOLS_PASSWORD:?run deploy/new-secrets.sh}@rabbitmq:5672/
      HANDRAIL_REVIEW_URL: http://review:8006
      HANDRAIL_CONNECTIONS_KEY: ${HANDRAIL_CONNECTIONS_KEY:?run deploy/new-secrets.sh}
    volumes: ["./config:/etc/handrail:ro"]
    healthcheck:
      <<: *health
      test: [CMD, python, -c, *fetch, "http://127.0.0.1:8007/readyz"]

  proxy:
    image: nginxinc/nginx-unprivileged:1.30-alpine
    restart: unless-stopped
    environment:
      HANDRAIL_ROOT_PATH: ${HANDRAIL_ROOT_PATH:-}
    volumes:
      - ./nginx.conf:/etc/nginx/nginx.conf:ro
      - ./nginx.conf.template:/etc/nginx/templates/default.conf.template:ro
    ulimits: {nofile: 65536}
    ports: ["${HANDRAIL_BIND:-127.0.0.1}:${HANDRAIL_PORT:-8080}:8080"]
    depends_on:
      gateway: {condition: service_healthy}
      review: {condition: service_healthy}
      tools: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, -Y, "off", "http://127.0.0.1:8080${HANDRAIL_ROOT_PATH:-}/healthz"]

configs:
  rabbitmq-plugins:
    content: "[rabbitmq_stream,rabbitmq_prometheus]."
  rabbitmq-settings:
    content: |
      # By default RabbitMQ drops a message after 20 redeliveries.
      default_policies.operator.resume.queue_pattern = ^handrail\.resume\.
      default_policies.operator.resume.delivery_limit = 1000000000
      definitions.import_backend = local_filesystem
      definitions.local.path = /etc/rabbitmq/users.json
  # Read at each start, so a volume that has other passwords or fewer users gets these.
  rabbitmq-users:
    content: |
      {
        "vhosts": [{"name": "/"}],
        "users": [
          {"name": "handrail", "password": "${RABBITMQ_PASSWORD:?run deploy/new-secrets.sh}", "tags": ["administrator"]},
          {"name": "gateway", "password": "${RABBITMQ_GATEWAY_PASSWORD:-}", "tags": []},
          {"name": "review", "password": "${RABBITMQ_REVIEW_PASSWORD:-}", "tags": []},
          {"name": "tools", "password": "${RABBITMQ_TOOLS_PASSWORD:-}", "tags": []}
        ],
        "permissions": [
          {"vhost": "/", "user": "handrail", "configure": ".*", "write": ".*", "read": ".*"},
          {"vhost": "/", "user": "gateway",
           "configure": "^handrail[.]events",
           "write": "^handrail[.]events[.]log",
           "read": "^handrail[.]events"},
          {"vhost": "/", "user": "review",
           "configure": "^handrail[.]",
           "write": "^amq[.]default|^handrail[.]events",
           "read": "^handrail[.](events|beats|resume[.](?!tool-runner$$))"},
          {"vhost": "/", "user": "tools",
           "configure": "^handrail[.](beats|resume[.])",
           "write": "^(amq[.]default|handrail[.]events)$$",
           "read": "^handrail[.](beats|resume[.]tool-runner)$$"}
        ]
      }

volumes:
  postgres:
  rabbitmq:
