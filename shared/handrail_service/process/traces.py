"""Sending a service's traces to an OpenTelemetry collector, if one is named."""

import os

from handrail.errors import ConfigurationError


def export_traces(name: str) -> None:
    if not os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT"):
        return
    try:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.resources import Resource
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
    except ImportError:
        raise ConfigurationError(
            "OTEL_EXPORTER_OTLP_ENDPOINT is set, so install Handrail with its `otel` extra"
        ) from None
    from opentelemetry import trace

    from handrail import proxies  # Slow to import, and most workers never need it.

    proxies.exempt_loopback()
    provider = TracerProvider(resource=Resource.create({"service.name": f"handrail-{name}"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
