# Each comes after the ones that it imports, so that pytest can still rewrite their assertions.
pytest_plugins = [
    "tests.harness.loop",
    "tests.harness.isolation",
    "tests.harness.logs",
    "tests.harness.tiers",
    "tests.harness.workers",
    "tests.harness.supplies",
    "tests.harness.pg_types",
    "tests.harness.servers",
    "tests.harness.commands",
    "tests.harness.checkers",
    "tests.harness.services",
    "tests.harness.proxy",
    "tests.harness.pgbouncer",
    "tests.harness.node",
    "tests.harness.bundle",
    "tests.harness.browser",
]
