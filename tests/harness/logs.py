"""What services on the test's own loop log."""

import structlog


def pytest_configure():
    # By default rich draws each traceback with its locals, which can hold the loop for 15 s.
    plain = structlog.dev.ConsoleRenderer(
        colors=False, exception_formatter=structlog.dev.plain_traceback
    )
    structlog.configure(processors=[*structlog.get_config()["processors"][:-1], plain])
