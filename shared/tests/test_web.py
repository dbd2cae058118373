import asyncio
from contextlib import closing, nullcontext
from typing import Any

import httpx2
import pytest
from pydantic import BaseModel

from handrail.errors import ApiError, Unavailable
from handrail.models.base import RequestModel
from handrail.rest import path_segment
from handrail_service.configuration.settings import RestServiceSettings
from handrail_service.identity.callers import Authenticator, Caller, Kind
from handrail_service.process.health import Health
from handrail_service.web import bodies
from handrail_service.web.application import build_app, rest_routes
from handrail_service.web.routes import route

MIB = 1024**2


class Note(RequestModel):
    text: Any


class Paging(BaseModel):
    page: int = 1


class Notes:
    @route("POST", "/notes/{note_id}/copy", allow=Kind.USER)
    async def copy(self, caller: Caller, note_id: str, body: Note, query: Paging) -> list[Any]:
        """Copy a note."""
        return [caller.user_id, note_id, body.text, query.page]

    @route("GET", "/failures/{kind}", allow=Kind.ANYONE)
    async def fail(self, kind: str) -> None:
        raise {
            "refusal": ApiError(409, "stale", "It changed"),
            "outage": Unavailable("PostgreSQL", "db.internal refused"),
            "bug": KeyError("private"),
            "cancellation": asyncio.CancelledError(),
        }[kind]


@pytest.fixture
def health():
    return Health()


@pytest.fixture
async def client(keys, serve, token, health):
    settings = RestServiceSettings.from_environment(
        keys
        | {
            "HANDRAIL_AMQP_URL": "amqp://127.0.0.1",
            "HANDRAIL_DATABASE_URL": "postgres://127.0.0.1",
            "HANDRAIL_ALLOWED_ORIGINS": "https://app.example",
        }
    )
    routes = rest_routes("notes", settings, Authenticator(settings), Notes())
    url = await serve(build_app(settings, health, routes, nullcontext))
    headers = {"Authorization": f"Bearer {token()}"}
    async with httpx2.AsyncClient(
        base_url=url, headers=headers, timeout=60, verify=False
    ) as client:
        yield client


@pytest.mark.parametrize("note_id", ["a/copy", "..", "50% ?#é", "x" * 200])
async def test_a_route_gets_its_caller_id_body_and_query(client, note_id):
    path = f"/notes/{path_segment(note_id)}/copy?page=2"
    response = await client.post(path, json={"text": [2**70, "\0"]})
    assert response.json() == ["alice", note_id, [2**70, "\0"], 2]


@pytest.mark.parametrize(
    ("path", "body", "location"),
    [
        ("/notes/a/copy", "{}", ["body", "text"]),
        ("/notes/a/copy", '{"text": 1, "txet": 2}', ["body", "txet"]),
        ("/notes/a/copy", '{"text": NaN}', ["body"]),
        ("/notes/a/copy", "", ["body"]),
        ("/notes/a/copy?page=x", '{"text": 1}', ["query", "page"]),
        (f"/notes/{'x' * 201}/copy", '{"text": 1}', ["path", "note_id"]),
        ("/notes/a%00/copy", '{"text": 1}', ["path", "note_id"]),
    ],
)
async def test_bad_input_is_located(client, path, body, location):
    response = await client.post(path, content=body)
    (problem,) = response.json()["detail"]
    assert (response.status_code, response.json()["code"]) == (422, "invalid_request")
    assert (problem["loc"], problem.keys()) == (location, {"type", "loc", "msg"})


@pytest.mark.parametrize(("size", "status"), [(4 * MIB, 200), (4 * MIB + 1, 413)])
@pytest.mark.parametrize("chunked", [False, True])
async def test_body_size_at_the_limit_and_past_it(client, size, status, chunked):
    body = b'{"text":1}'.ljust(size)

    async def chunks():
        yield body

    response = await client.post("/notes/a/copy", content=chunks() if chunked else body)
    assert response.status_code == status


@pytest.mark.parametrize("size", [1, MIB])
async def test_a_body_that_stalls_is_refused(client, size, monkeypatch):
    monkeypatch.setattr(bodies, "SECONDS_TO_SEND_A_BODY", 0.01)
    # An HTTP client would not read the answer until it had sent all its body.
    reader, writer = await asyncio.open_connection(client.base_url.host, client.base_url.port)
    head = (
        f"POST /notes/a/copy HTTP/1.1\r\nHost: test\r\nContent-Length: {size + 1}\r\n"
        f"Authorization: {client.headers['Authorization']}\r\n\r\n"
    )
    with closing(writer):
        writer.write(head.encode() + b" " * size)
        assert (await reader.readuntil(b"body_too_slow")).startswith(b"HTTP/1.1 408")


@pytest.mark.parametrize(("depth", "status"), [(64, 200), (65, 422)])
async def test_depth_at_the_limit_and_past_it(client, depth, status):
    body = '{"text":' + "[" * (depth - 1) + "]" * (depth - 1) + "}"
    assert (await client.post("/notes/a/copy", content=body)).status_code == status


async def test_callers_of_the_wrong_kind(client, keys, token):
    del client.headers["Authorization"]

    async def status(credential):
        headers = {"Authorization": f"Bearer {credential}"} if credential else {}
        return (await client.post("/notes/a/copy", json={"text": 1}, headers=headers)).status_code

    assert await status(None) == 401
    assert await status("nonsense") == 401
    assert await status(token("anon_1")) == 403
    assert await status(keys["HANDRAIL_SERVICE_KEY"]) == 403
    assert await status(token(admin=True)) == 200


@pytest.mark.parametrize(
    ("path", "status", "code"),
    [
        ("/failures/refusal", 409, "stale"),
        ("/failures/outage", 503, "unavailable"),
        ("/failures/bug", 500, "internal_error"),
        ("/nowhere", 404, "not_found"),
        ("/notes/a/copy", 405, "method_not_allowed"),
    ],
)
async def test_every_error_has_one_shape_that_a_page_can_read(client, path, status, code):
    headers = {"Origin": "https://app.example", "X-Request-ID": "abc-1"}
    response = await client.get(path, headers=headers)
    assert (response.status_code, response.json()["code"]) == (status, code)
    assert response.json().keys() == {"detail", "code"}
    assert "private" not in response.text and "db.internal" not in response.text
    assert ("retry-after" in response.headers) is (status == 503)
    assert response.headers["access-control-allow-origin"] == "https://app.example"
    assert response.headers["x-request-id"] == "abc-1"


async def test_other_origins_are_not_allowed(client):
    response = await client.get("/healthz", headers={"Origin": "https://other.example"})
    assert "access-control-allow-origin" not in response.headers


async def test_readiness_names_what_is_lacking(client, health):
    async def down():
        raise Unavailable("RabbitMQ", "broker.internal refused")

    assert (await client.get("/readyz")).status_code == 200
    health.needs("rabbitmq", down)
    response = await client.get("/readyz")
    assert response.status_code == 503
    assert "rabbitmq" in response.json()["detail"]
    assert (await client.get("/healthz")).status_code == 200
    assert 'handrail_dependency_up{dependency="rabbitmq"} 0' in (await client.get("/metrics")).text


async def test_metrics_are_labelled_by_route_not_by_path(client):
    await client.post("/notes/private-id/copy", json={"text": 1})
    metrics = (await client.get("/metrics")).text
    assert 'count{method="POST",route="/notes/{note_id}/copy",status="200"} 1' in metrics
    assert "private-id" not in metrics


async def test_openapi_comes_from_the_declarations(client):
    document = (await client.get("/openapi.json")).json()
    operation = document["paths"]["/notes/{note_id}/copy"]["post"]
    assert operation["summary"] == "Copy a note."
    assert [(p["in"], p["name"]) for p in operation["parameters"]] == [
        ("path", "note_id"),
        ("query", "page"),
    ]
    assert operation["requestBody"]["required"] is True
    assert document["components"]["schemas"]["Note"]["required"] == ["text"]


async def test_the_docs_page_links_a_route_to_its_models(client, page):
    await page.goto(f"{client.base_url}/docs")
    await page.get_by_role("link", name="POST /notes/{note_id}/copy").click()
    await page.locator(":target").get_by_role("link", name="Note").click()
    assert "any JSON" in await page.locator(":target").inner_text()


async def test_a_request_that_a_stopping_server_cancels_can_be_repeated(client):
    response = await client.get("/failures/cancellation")
    assert (response.status_code, response.json()["code"]) == (503, "draining")
