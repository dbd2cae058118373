"""Starts the sample agent with a key of its own, and guides the person who reviews its work.

The guide signs people's tokens, so it stays in this process, apart from the agent.
"""

import asyncio
import json
import os
import subprocess
import sys
import uuid
from collections.abc import Mapping

from handrail import environment
from handrail.errors import HandrailError
from handrail.models import KeyPage, Review
from handrail_cli.client import Client
from handrail_cli.demo import agent, guide
from handrail_cli.demo.files import demo_file
from handrail_cli.dev.settings import DEFAULT_USER
from handrail_cli.terminal.words import state_of
from handrail_cli.tokens import mint_token
from handrail_service.configuration.settings import IdentitySettings

KEY_MAKER = "handrail-dev"


def main() -> None:
    # SIGTERM ends the agent on the spot, as a crash would. The review keeps waiting, and the
    # next start finds it by the run id kept here.
    kept = demo_file("run-id")
    run_id = (kept.exists() and kept.read_text()) or f"demo-{uuid.uuid4().hex[:8]}"
    kept.write_text(run_id)
    settings = environment.read()
    try:
        key = asyncio.run(_new_key(settings))
    except HandrailError as error:
        sys.exit(f"Sample agent: {error}")
    variables = {k: v for k, v in os.environ.items() if not k.startswith(environment.PREFIX)}
    variables |= {name: settings[name] for name in ("HANDRAIL_REVIEW_URL", "HANDRAIL_TOOLS_URL")}
    user = settings.get("HANDRAIL_USER", DEFAULT_USER)
    with subprocess.Popen(
        [sys.executable, "-P", "-u", "-m", agent.__name__, user, run_id],
        env=variables | key,
        cwd=kept.parent,  # Away from ./.handrail/env, which holds every secret.
        stdout=subprocess.PIPE,
    ) as process:
        for news in map(json.loads, process.stdout or ()):
            if isinstance(news, str):
                guide.say(news)
            else:
                guide.explain(Review.model_validate(news))
    if process.returncode >= 0:
        kept.unlink()
    sys.exit(bool(process.returncode))


async def _new_key(settings: Mapping[str, str]) -> dict[str, str]:
    """A key is shown only once, so each start replaces the last one's."""
    identity = IdentitySettings.from_environment()
    if identity.jwt_secret is None:
        guide.say("Only your identity provider's admins can make me a key, so I use the service's.")
        return {"HANDRAIL_SERVICE_KEY": settings["HANDRAIL_SERVICE_KEY"]}
    token = mint_token(identity, KEY_MAKER, admin=True, for_reviews=True)
    async with Client(token=token) as client:
        for old in await client.listed(KeyPage, "/api/keys", limit=1, agent=agent.NAME):
            if old.created_by == KEY_MAKER and state_of(old) == "active":
                await client.ask("DELETE", f"/api/keys/{old.id}")
        new = await client.ask("POST", "/api/keys", {"agent": agent.NAME, "nodes": agent.NODES})
    return {"HANDRAIL_KEY": new["key"]}


if __name__ == "__main__":
    main()
