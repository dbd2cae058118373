"""Calls of a running REST service, whose document FastAPI wrote."""

import asyncio
import json
from pathlib import Path
from typing import Annotated, Literal

import pytest
from fastapi import FastAPI, Form, Header, Query, Request, UploadFile
from fastapi.responses import Response, StreamingResponse
from pydantic import BaseModel

from fact_support import open_shop
from handrail.errors import ApiError
from handrail_tools.rest_services import tool
from tests.harness import eventually, free_port
from tests.harness.manual import examples_in

THREE_LINES, WITH_TERMS = examples_in("rest-services.md", "toml")
TOKEN = "the-crms-own-token"


class Contact(BaseModel):
    name: str | None = None
    owner: str | None = None
    kind: Literal["lead", "customer"] = "lead"
    reports: list["Contact"] = []


def crm(seen):
    app = FastAPI()

    @app.middleware("http")
    async def note(request, go_on):
        seen.append(request)
        return await go_on(request)

    @app.get("/contacts", operation_id="getContacts")
    async def find(tag: Annotated[list[str], Query()], request: Request, limit: int | None = None):
        return {"tags": tag, "limit": limit, "you": request.headers.get("authorization")}

    @app.patch("/contacts/{user_id}", operation_id="updateContact")
    async def update(user_id: str, contact: Contact, if_match: Annotated[str, Header()] = ""):
        return {"id": user_id, "if": if_match, "set": contact.model_dump(exclude_unset=True)}

    @app.delete("/contacts/{user_id}", operation_id="deleteContact", status_code=204)
    async def delete(user_id: str): ...

    @app.post("/notes")
    async def add_note(text: Annotated[str, Form()]):
        return text

    @app.post("/photos", operation_id="addPhoto")
    async def add_photo(photo: UploadFile): ...

    async def answer(status: int, kind: str = "text/plain", text: str = "", times: int = 1):
        headers = {"Location": "/contacts", "Set-Cookie": "session=1"}
        return Response(text * times, status, headers, kind)

    async def stall(is_cut: bool):
        async def start():
            yield b'{"paid":'
            raise ConnectionResetError

        await eventually(lambda: is_cut or Path("released").exists())
        return StreamingResponse(start(), media_type="application/json")

    for method in ("get", "post"):
        app.add_api_route("/answer", answer, methods=[method], operation_id=f"{method}Answer")
        app.add_api_route("/stall", stall, methods=[method], operation_id=f"{method}Stall")
    Path("crm.json").write_text(json.dumps(app.openapi()))
    return app


def at(url, config=THREE_LINES):
    return config.replace("http://127.0.0.1:9000", url)


async def test_three_lines_put_a_running_service_behind_approval(shop, serve, monkeypatch):
    seen, url = [], f"http://127.0.0.1:{free_port()}"
    app = crm(seen)
    await open_shop(shop, monkeypatch, at(url))
    given = {"user_id": "Zoë 7?", "if-match": "v1", "body": {"reports": [{"name": "Al"}]}}
    assert (await shop.call("crm__updateContact", given, token=""))["type"] == "need_login"
    for wrong in ({"user_id": "../notes"}, {"body": {"reports": [{"kind": "foe"}]}}):
        refused = await shop.call("crm__updateContact", given | wrong)
        assert refused["error"] == "invalid_arguments"

    update = await shop.begin("crm__updateContact", given)
    [review] = await shop.waiting_reviews()
    assert (review.node_id, review.payload) == ("crm__updateContact", given)
    with pytest.raises(ApiError, match="cannot hold /"):
        await shop.decide(update, reviewed_data=given | {"user_id": "../notes"})
    await shop.decide(update, reviewed_data=given | {"body": {"name": "Zoë"}})

    # The service was down until now, and the approval has waited for it.
    await serve(app, at=url)
    ending = await shop.ending(update)
    assert (ending["status"], ending["http_status"]) == ("succeeded", 200)
    assert ending["data"] == {"id": "Zoë 7?", "if": "v1", "set": {"name": "Zoë"}}

    rejected = await shop.begin("crm__deleteContact", {"user_id": "7"})
    await shop.decide_next(False)
    assert (await shop.ending(rejected))["status"] == "rejected"
    note = await shop.begin("crm__add_note_notes_post", {"body": {"text": "a&b=ç"}})
    await shop.decide_next()
    assert (await shop.ending(note))["data"] == "a&b=ç"
    assert [(each.method, each.headers["idempotency-key"]) for each in seen] == [
        ("PATCH", update),
        ("POST", note),
    ]
    assert not any("authorization" in each.headers for each in seen)


async def test_the_guides_terms_and_policies_hold(shop, serve, handrail, monkeypatch):
    monkeypatch.setenv("CRM_TOKEN", TOKEN)
    seen = []
    url = await serve(crm(seen))
    shop.configure(tools=at(url, WITH_TERMS).replace('"*Contact*"', '"*Contact*", "addPhoto"'))
    checked = await handrail("policy", "check", "--config", shop.folder / "handrail.toml")
    assert "addPhoto is left out, since its body is multipart/form-data" in checked.stderr

    await shop.start_both()
    found = await shop.call("crm__getContacts", {"tag": ["a,b", "c"], "limit": None})
    assert found["data"] == {"tags": ["a,b", "c"], "limit": None, "you": "Bearer [redacted]"}
    assert seen[0].headers["authorization"] == f"Bearer {TOKEN}"
    for name in ("crm__deleteContact", "crm__getAnswer"):
        assert (await shop.call(name))["error"] == "unknown_tool"
    for body, policy in (({"owner": "bob"}, "contact-changes"), ({}, "other-contact-changes")):
        update = await shop.begin("crm__updateContact", {"user_id": "7", "body": body})
        assert (await shop.review(update))["policy"] == policy


async def test_a_write_is_failed_only_if_the_answer_proves_it(shop, serve, monkeypatch):
    monkeypatch.setattr(tool, "MAX_ANSWER_BYTES", 1000)
    seen = []
    terms = 'unreviewed = ["*"]\nread_only = ["get*"]\ntimeout = "2s"\n'
    await shop.start(at(await serve(crm(seen))) + terms)
    stalled = [shop.call(f"crm__{each}Stall", {"is_cut": False}) for each in ("get", "post")]
    stalled = asyncio.gather(*stalled)

    kinds = {201: "result", 400: "error", 401: "error", 429: "error"}
    kinds |= dict.fromkeys((302, 307, 408, 500, 503), "outcome_unknown")
    for status, kind in kinds.items():
        given = {"status": status, "text": "Its own words"}
        written, read = [await shop.call(f"crm__{each}Answer", given) for each in ("post", "get")]
        assert (written["type"], read["type"]) == (kind, kind.replace("outcome_unknown", "error"))
        assert f"HTTP {status}" in written["message"]
    assert (read["error"], read["details"]["data"]) == ("http_error", "Its own words")
    assert [each["type"] for each in await stalled] == ["error", "outcome_unknown"]
    shop.release()
    assert len(seen) == 2 * len(kinds) + 2
    assert not any("cookie" in each.headers for each in seen)

    async def answered(**given):
        return await shop.call("crm__postAnswer", {"status": 200} | given)

    assert (await answered(kind="application/json", text="{oops"))["data"] == "{oops"
    assert (await answered(kind="image/png", text="png"))["attachments"][0]["data"] == "cG5n"
    assert "only the start" not in (await answered(text="x", times=1000))["message"]
    assert "only the start" in (await answered(text="x", times=1001))["message"]
    assert (await shop.call("crm__postStall", {"is_cut": True}))["type"] == "result"
