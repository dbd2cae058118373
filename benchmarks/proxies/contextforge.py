"""IBM's ContextForge. It needs Python 3.12 and other libraries, so it has a venv of its own.

It runs as one process, with auth and SQLite.
"""

import secrets
import subprocess
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from benchmarks.peer import PORT, Peer
from handrail.proxies import http_client
from handrail_cli.stack.builds import cache_folder, fetch

VERSION = "1.1.0"
TOOL = "up-add"
_ADMIN = "admin@example.com"


async def _installed() -> Path:
    venv = cache_folder() / f"contextforge-{VERSION}"
    python, uv = venv / "bin/python", [sys.executable, "-m", "uv", "--quiet"]
    if not (venv / "bin/mcpgateway").exists():
        base = await fetch("python 3.12.*") / "bin/python"
        subprocess.check_call([*uv, "venv", "--clear", "--python", base, venv])
        wanted = [f"mcp-contextforge-gateway=={VERSION}", "uvloop", "httptools"]
        subprocess.check_call([*uv, "pip", "install", "--python", python, *wanted])
    return python


@asynccontextmanager
async def contextforge(folder: Path, backend: list[str]) -> AsyncIterator[tuple[Peer, str]]:
    """The gateway and a token.

    It calls the backend over HTTP. Its bridge to stdio gives callers each other's answers.
    """
    python = await _installed()
    secret_names = ("JWT_SECRET_KEY", "AUTH_ENCRYPTION_SECRET", "PLATFORM_ADMIN_PASSWORD")
    variables = {name: secrets.token_urlsafe(48) + "aA1!" for name in secret_names} | {
        "DEFAULT_USER_PASSWORD": secrets.token_urlsafe(48) + "aA1!",
        "DATABASE_URL": f"sqlite:///{folder}/contextforge.db",
        "PLATFORM_ADMIN_EMAIL": _ADMIN,
        "PYTHONPATH": "",
        "LOG_LEVEL": "ERROR",
        "RATE_LIMITING_ENABLED": "false",
        "SSRF_ALLOW_LOCALHOST": "true",  # The backend is on loopback.
    }
    server = Peer("backend", folder, *backend, PORT)
    serving = [python, "-m", "uvicorn", "mcpgateway.main:app", "--log-level", "error"]
    gateway = Peer("contextforge", folder, *serving, "--port", PORT, variables=variables)
    async with server, gateway, http_client(gateway.url, timeout=60) as http:
        signing = [python, "-m", "mcpgateway.utils.create_jwt_token", "-u", _ADMIN, "--admin"]
        token = subprocess.check_output(signing, env=variables, cwd=folder, text=True).split()[-1]
        entry = {"name": "up", "url": f"{server.url}/mcp", "transport": "STREAMABLEHTTP"}
        auth = {"Authorization": f"Bearer {token}"}
        added = await http.post(f"{gateway.url}/gateways", json=entry, headers=auth)
        if not added.is_success:
            raise gateway.child.failure(f"refused its server: {added.text}")
        yield gateway, token
