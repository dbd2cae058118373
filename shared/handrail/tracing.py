"""Carrying one OpenTelemetry trace across HTTP, stored rows and the broker.

Until a tracer provider is set, all of this does nothing.
"""

from contextlib import AbstractContextManager, nullcontext

from opentelemetry import propagate, trace

HEADER = "traceparent"


def is_on() -> bool:
    return not isinstance(trace.get_tracer_provider(), trace.ProxyTracerProvider)


def current() -> str | None:
    """The W3C `traceparent` of the running span, to store or send with a piece of work."""
    if not is_on():
        return None
    carrier: dict[str, str] = {}
    propagate.inject(carrier)
    return carrier.get(HEADER)


def headers() -> dict[str, str]:
    parent = current()
    return {HEADER: parent} if parent else {}


def span(name: str, parent: str | None = None) -> AbstractContextManager[object]:
    """A span under `parent`, a value of `current()`, or else under the running span."""
    if not is_on():
        return nullcontext()
    context = propagate.extract({HEADER: parent}) if parent else None
    # Exception text may hold users' data, which belongs in no trace.
    return trace.get_tracer("handrail").start_as_current_span(
        name, context, record_exception=False, set_status_on_exception=False
    )
