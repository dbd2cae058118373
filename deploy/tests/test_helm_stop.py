"""The chart's Job, when a pod never ends. test_helm.py runs it against a real API server."""

import itertools
import runpy
import sys
from functools import partial
from types import SimpleNamespace

import httpx2
import pytest

from tests.harness import ROOT


def test_it_gives_up_after_ten_minutes_and_names_the_service(tmp_path, monkeypatch):
    (tmp_path / "token").write_text("token")
    minutes = itertools.count(0, 60)
    ending = httpx2.MockTransport(
        lambda _: httpx2.Response(200, json={"metadata": {"deletionTimestamp": "now"}})
    )
    monkeypatch.setattr(httpx2, "Client", partial(httpx2.Client, transport=ending))
    monkeypatch.setattr("ssl.create_default_context", lambda cafile: True)
    monkeypatch.setattr(sys, "argv", ["stop.py", str(tmp_path), "default", "handrail", "next"])
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "1")
    clock = SimpleNamespace(monotonic=minutes.__next__, sleep=lambda _: None)
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "time", clock)
        with pytest.raises(SystemExit, match="handrail-tools has not ended"):
            runpy.run_path(str(ROOT / "deploy/helm/files/stop.py"))
    assert next(minutes) == 12 * 60
