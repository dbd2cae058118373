"""JSON logs, one line an event, without credentials."""

import json
import logging
import re
import sys
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import Any, TextIO

from handrail_service.process.concealment import REDACTED, concealed

# uvicorn logs a WebSocket's query string, and libraries quote the URLs that they fail to reach.
_CREDENTIAL = re.compile(
    r"(?<=token=)[^&\s\"\\]+|(?<=Bearer )[\w.~+/=-]{16,}|eyJ[\w-]+\.[\w-]+\.[\w-]*"
    r"|(?<=://)[^/\s\"\\@]+(?=@)"
    # An agent's key has capitals, unlike a tool such as hr_update_employee_record.
    r"|hr_(?=[\w-]{0,42}[A-Z])[\w-]{20,}"
)
_SIGNS = ("token=", "Bearer ", "eyJ", "://", "hr_")
# These log every frame, or the addresses of webhooks, which are secrets.
_QUIET_LIBRARIES = ("aio_pika", "apprise", "httpcore2", "httpx2", "mcp", "urllib3", "websockets")
# Our own lines say the same once; these add a traceback for each attempt to reconnect.
_SILENT_LIBRARIES = ("aiormq", "rstream", "sqlalchemy.pool")
_encode = json.JSONEncoder(default=str).encode


def redact(text: str) -> str:
    text = concealed(text)
    # Each request logs a line, and these searches are far quicker than the pattern's.
    return _CREDENTIAL.sub(REDACTED, text) if any(map(text.__contains__, _SIGNS)) else text


def configure_logging(service: str, level: str) -> None:
    """Send our logs and every library's to standard error."""
    import structlog  # It would add a third to the start of a worker, which has no use for it.

    structlog.configure(
        processors=[
            structlog.contextvars.merge_contextvars,
            structlog.processors.add_log_level,
            structlog.processors.format_exc_info,
            lambda _logger, _method, event: _line(service, event),
        ],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    configure_standard_logging(service, level, structlog.contextvars.get_contextvars)


def configure_standard_logging(
    service: str,
    level: str,
    context: Callable[[], dict[str, Any]] = dict,
    stream: TextIO | None = None,
) -> None:
    class Lines(logging.Formatter):
        def format(self, record: logging.LogRecord) -> str:
            event = {"event": record.getMessage(), **context()}
            event |= {"level": record.levelname.lower(), "logger": record.name}
            if record.exc_info:
                event["exception"] = self.formatException(record.exc_info)
            return _line(service, event)

    handler = logging.StreamHandler(stream)
    handler.setFormatter(Lines())
    least = max(logging.INFO, logging.getLevelNamesMapping()[level.upper()])
    logging.basicConfig(handlers=[handler], level=least, force=True)
    logging.captureWarnings(True)
    for name in _QUIET_LIBRARIES:
        logging.getLogger(name).setLevel(logging.WARNING)
    for name in _SILENT_LIBRARIES:
        logging.getLogger(name).setLevel(logging.CRITICAL)


def _line(service: str, event: Mapping[str, Any]) -> str:
    now = datetime.now(UTC).isoformat().replace("+00:00", "Z")
    return redact(_encode({"service": service, **event, "time": now}))
