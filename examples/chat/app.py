"""The web app. Run it with `python examples/chat/app.py [PORT]`."""

import asyncio
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import jwt
import store
import uvicorn
from chat import RUN_ID, take_turn, worker
from model import is_notice
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.responses import FileResponse, JSONResponse, Response
from starlette.routing import Route

from handrail import environment
from handrail.errors import ApiError
from handrail.tools import ToolsClient

MAX_LENGTH = 2000


async def signed_in(request):
    """The customer and their refunds. A real app knows the customer from its own session."""
    token = request.headers.get("Authorization", "").removeprefix("Bearer").strip()
    try:
        customer = jwt.decode(token, options={"verify_signature": False})["sub"]
        # The app has no secret to check the token with, and Handrail refuses one that is forged.
        async with ToolsClient(token=token) as tools:
            return customer, (await tools.operations(session_id=RUN_ID)).items
    except (jwt.InvalidTokenError, KeyError, ApiError):
        raise HTTPException(401, "Open this page with #token=… after its address") from None


async def conversation(request):
    customer, refunds = await signed_in(request)
    history = store.load(customer)
    lines = [
        {"from": "agent" if part.part_kind == "text" else "customer", "text": part.content}
        for message in history
        for part in message.parts
        if part.part_kind in ("text", "user-prompt") and not is_notice(part)
    ]
    return JSONResponse(
        {
            "gateway": environment.require("HANDRAIL_GATEWAY_URL"),
            "run": RUN_ID,
            "saved": len(history),
            "lines": lines,
            "refunds": [{**(each.arguments or {}), "status": each.status} for each in refunds],
        }
    )


async def say(request):
    customer, _ = await signed_in(request)
    text = (await request.body()).decode(errors="replace").strip()
    if not 0 < len(text) <= MAX_LENGTH:
        raise HTTPException(422, f"A message has 1 to {MAX_LENGTH} characters")
    await take_turn(customer, text)
    return Response(status_code=204)


@asynccontextmanager
async def lifespan(_):
    async with asyncio.TaskGroup() as group:
        resuming = group.create_task(worker.serve())
        yield
        resuming.cancel()


routes = [
    Route("/", lambda _: FileResponse(Path(__file__).with_name("index.html"))),
    Route("/conversation", conversation),
    Route("/say", say, methods=["POST"], max_body_size=4 * MAX_LENGTH),
]
app = Starlette(routes=routes, lifespan=lifespan)

if __name__ == "__main__":
    uvicorn.run(app, port=int(sys.argv[1]) if sys.argv[1:] else 8090)
