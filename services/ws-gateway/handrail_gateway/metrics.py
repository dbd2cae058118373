"""The gateway's metrics. The hot path only adds to plain numbers, which a scrape reads."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client.metrics_core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from handrail_gateway.feed import Feed
from handrail_gateway.sockets.endpoint import Endpoint
from handrail_gateway.sockets.router import Router

_PREFIX = "handrail_gateway_"


class Metrics(Collector):
    def __init__(self, feed: Feed, router: Router, endpoint: Endpoint) -> None:
        self._feed = feed
        self._router = router
        self._endpoint = endpoint

    def collect(self) -> Iterator[Metric]:
        feed, router, follower = self._feed, self._router, self._feed.follower
        for name, meaning, value in (
            ("sockets", "Open sockets", len(self._endpoint.outlets)),
            ("channels", "Channels that have a subscriber", router.channel_count),
            ("unsent_bytes", "Bytes that wait for slow readers", router.backlog.size),
            ("replay_bytes", "The size of the replay window", feed.window.size),
            ("text_bytes", "The text of running steps that is kept", feed.texts.size),
            ("stream_lag_seconds", "How far this replica is behind the stream", follower.lag),
        ):
            yield GaugeMetricFamily(_PREFIX + name, meaning, value)
        for name, meaning, value in (
            ("events", "Valid events read, without repeats", feed.delivered),
            ("text_pieces", "Pieces of text read, without repeats", feed.pieces),
            ("text_cuts", "Times that a limit cost a step some of its text", feed.texts.cuts),
            ("invalid_events", "Invalid events skipped", feed.invalid),
            ("repeated_events", "Events dropped for a repeated event_id", feed.repeated),
            ("unreadable_batches", "Compressed batches that were skipped", follower.unreadable),
            ("frames", "Live frames sent", router.frames_sent),
            ("evictions", "Sockets closed for reading too slowly", router.backlog.evictions),
            ("stream_resets", "Times that the stream was replaced or skipped", follower.resets),
        ):
            yield CounterMetricFamily(_PREFIX + name, meaning, value)
        yield _by("closes", "Sockets that the gateway closed", "reason", self._endpoint.closes)
        yield _by("resumes", "Requests with a cursor", "recovered", self._endpoint.resumes)


def _by(name: str, meaning: str, label: str, counts: Counter[str]) -> Metric:
    family = CounterMetricFamily(_PREFIX + name, meaning, labels=[label])
    for value, count in counts.items():
        family.add_metric([value], count)
    return family
