"""JSON logs, one line an event, without credentials."""

import json
import logging
import re
import sys
from typing import Any

import structlog
from structlog.typing import Processor

from handrail_service.process.concealment import concealed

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


def redact(text: str) -> str:
    text = concealed(text)
    # Each request logs a line, and these searches are far quicker than the pattern's.
    return _CREDENTIAL.sub("[redacted]", text) if any(map(text.__contains__, _SIGNS)) else text


def configure_logging(service: str, level: str) -> None:
    """Send our logs and every library's to standard error."""

    encode = json.JSONEncoder(default=str).encode

    def render(_logger: Any, _method: str, event: Any) -> str:
        return redact(encode({"service": service, **event}))

    steps: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", key="time"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*steps, render],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[*steps, structlog.stdlib.add_logger_name],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, render],
        )
    )
    logging.basicConfig(handlers=[handler], level=max(logging.INFO, _number(level)), force=True)
    logging.captureWarnings(True)
    for name in _QUIET_LIBRARIES:
        logging.getLogger(name).setLevel(logging.WARNING)
    for name in _SILENT_LIBRARIES:
        logging.getLogger(name).setLevel(logging.CRITICAL)


def _number(level: str) -> int:
    return logging.getLevelNamesMapping()[level.upper()]
