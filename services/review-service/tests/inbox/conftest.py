import socket

import pytest

from handrail_cli.stack.ports import HOST, is_free
from inbox_desk import open_desk
from tests.harness.firefox import firefox  # noqa: F401


@pytest.fixture(scope="session")
def _lasting_url():
    """One address for all of a worker's inboxes, so that the browser's cache serves them all."""
    # As `free_port` does, but for good, and from below its range.
    for port in range(14_000, 15_000):
        with socket.socket(type=socket.SOCK_DGRAM) as reservation:
            try:
                reservation.bind((HOST, port))
            except OSError:
                continue
            if is_free(port):
                yield f"http://{HOST}:{port}"
                return


@pytest.fixture
async def desk(serve, environment, token, browser, _lasting_url, monkeypatch):
    monkeypatch.setenv("HANDRAIL_REVIEW_URL", _lasting_url)
    environment |= {"HANDRAIL_REVIEW_URL": _lasting_url}
    async with open_desk(serve, environment, token, browser) as desk:
        yield desk
