"""Generates the TypeScript SDK's wire types from the services' OpenAPI documents.

`make typescript-types` rewrites them. Only the routes that the SDK calls are included.
"""

import asyncio
import json
import os
import re
import secrets
import subprocess

import httpx2

import handrail_review.app
import handrail_tools.app
from handrail_review.settings import ReviewSettings
from handrail_tools.settings import ToolsSettings
from tests.harness import ROOT
from tests.harness.node import install_node_packages

SOURCE = ROOT / "shared/typescript/src"
FILE = SOURCE / "wire.ts"
HEADER = "// Generated from the OpenAPI documents by `make typescript-types`. Do not edit.\n\n"


async def documents():
    """An app describes itself without being started, so these servers are never reached."""
    variables = {
        "HANDRAIL_DATABASE_URL": "postgresql://127.0.0.1/unused",
        "HANDRAIL_AMQP_URL": "amqp://127.0.0.1/unused",
        "HANDRAIL_REVIEW_URL": "http://127.0.0.1",
        "HANDRAIL_JWT_SECRET": secrets.token_hex(32),
        "HANDRAIL_SERVICE_KEY": secrets.token_hex(32),
    }
    for app in (
        handrail_review.app.create_app(ReviewSettings.from_environment(variables)),
        handrail_tools.app.create_app(ToolsSettings.from_environment(variables)),
    ):
        async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app)) as http:
            yield (await http.get("http://127.0.0.1/openapi.json")).json()


def routes_called():
    code = "".join(file.read_text() for file in SOURCE.glob("*.ts") if file != FILE)
    return sorted(set(re.findall(r'"(get|post)",\s*"(/api/[^"]*)"', code)))


def schemas_named_in(part, schemas):
    names = set(re.findall(r'"#/components/schemas/([^"]+)"', json.dumps(part)))
    return names.union(*(schemas_named_in(schemas[name], schemas) for name in names))


async def used_part():
    offered, schemas, paths = {}, {}, {}
    async for document in documents():
        offered |= document["paths"]
        schemas |= document["components"]["schemas"]
    for method, path in routes_called():
        operation = offered[path][method]
        kept = {key: operation[key] for key in ("parameters", "requestBody") if key in operation}
        successes = {code: each for code, each in operation["responses"].items() if code < "300"}
        paths.setdefault(path, {})[method] = kept | {"responses": successes}
    names = sorted(schemas_named_in(paths, schemas) | {"ErrorBody", "Problem"})
    return {
        "openapi": "3.1.0",
        "info": {"title": "Handrail", "version": ""},
        "paths": paths,
        "components": {"schemas": {name: schemas[name] for name in names}},
    }


async def generated(node_modules):
    def through(text, program, *arguments):
        command = [node_modules / ".bin" / program, *arguments]
        return subprocess.check_output(command, input=text, text=True, cwd=ROOT)

    document = json.dumps(await used_part())
    types = through(document, "openapi-typescript", "--default-non-nullable=false")
    types = HEADER + types[types.index("export") :]
    return through(types, "biome", "format", f"--stdin-file-path={os.path.relpath(FILE, ROOT)}")


if __name__ == "__main__":
    FILE.write_text(asyncio.run(generated(install_node_packages())))
