"""Codex CLI and Gemini CLI, each in an empty home, with a model that a test speaks for."""

import asyncio
import json
import shutil
from pathlib import Path

from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from tests.harness import free_port
from tests.harness.commands import run_program


class Client:
    def __init__(self):
        self.home, self.project = Path("home").absolute(), Path("shop").absolute()
        (self.project / "sub").mkdir(parents=True)
        (self.home / f".{self.name}").mkdir(parents=True)
        self.model = Starlette(routes=[Route("/{path:path}", self._answer, methods=["POST"])])
        self._asked, self._calls = asyncio.Queue(), asyncio.Queue()
        self._running = None

    async def start(self, packages, model_url, hooks):
        """Returns once it waits for its model."""
        arguments, variables = self.set_up(model_url, hooks)
        # Whatever it would still send elsewhere goes to a port on which nothing listens.
        nowhere = f"http://127.0.0.1:{free_port()}"
        variables |= dict.fromkeys(("HTTP_PROXY", "HTTPS_PROXY"), nowhere)
        path = f"{Path(shutil.which('node')).parent}:/usr/bin:/bin"
        variables |= {"NO_PROXY": "127.0.0.1", "HOME": self.home, "PATH": path}
        clean = ["env", "-i", *(f"{name}={value}" for name, value in variables.items())]
        program = packages / ".bin" / self.name
        self._running = asyncio.create_task(
            run_program(*clean, program, *arguments, cwd=self.project)
        )
        await self._next_request()

    async def call(self, tool, **arguments):
        """What the model is told after it has made this call."""
        self._calls.put_nowait((tool, arguments))
        return json.dumps(self.news_in(await self._next_request()), ensure_ascii=False)

    async def finish(self):
        self._calls.put_nowait(None)
        return await self._running

    def files(self):
        found = self.project.rglob("*")
        return sorted(str(each.relative_to(self.project)) for each in found if each.is_file())

    async def _next_request(self):
        asked = asyncio.create_task(self._asked.get())
        await asyncio.wait([asked, self._running], return_when=asyncio.FIRST_COMPLETED)
        assert asked.done(), self._running.result()
        return asked.result()

    async def _answer(self, request):
        self._asked.put_nowait(body := await request.json())
        events = self.events_of(await self._calls.get(), body)
        text = "".join(f"data: {json.dumps(event)}\n\n" for event in events)
        return Response(text, media_type="text/event-stream")


class Codex(Client):
    name = "codex"
    SETTINGS = """
model = "gpt-5.5"
model_provider = "scripted"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features = {{apps = false, plugins = false, daemon_auto_start = false, daemon_updates = false}}
model_providers.scripted = {{name = "scripted", base_url = "{url}", wire_api = "responses"}}
"""

    def set_up(self, model_url, hooks):
        (self.home / ".codex/config.toml").write_text(self.SETTINGS.format(url=model_url))
        (self.home / ".codex/hooks.json").write_text(json.dumps(hooks))
        # Nobody is there to trust the hook under /hooks.
        options = ["--dangerously-bypass-hook-trust", "--skip-git-repo-check"]
        return ["exec", *options, "--sandbox", "workspace-write", "Tidy up"], {}

    def shell(self, command, folder=None):
        return self.call("exec_command", cmd=command, **({"workdir": folder} if folder else {}))

    def input_to_write(self, name):
        return {"command": f"*** Begin Patch\n*** Add File: {name}\n+Hello\n*** End Patch"}

    def write(self, name):
        return self.call("apply_patch", input=self.input_to_write(name)["command"])

    def events_of(self, call, request):
        id = f"call-{len(request['input'])}"
        match call:
            case ("apply_patch", patch):
                item = {"type": "custom_tool_call", "call_id": id, "name": "apply_patch", **patch}
            case (name, arguments):
                item = {"type": "function_call", "call_id": id, "name": name}
                item["arguments"] = json.dumps(arguments)
            case None:
                text = [{"type": "output_text", "text": "Done"}]
                item = {"type": "message", "role": "assistant", "content": text}
        return [
            {"type": "response.output_item.done", "item": item},
            {"type": "response.completed", "response": {"id": id}},
        ]

    def news_in(self, request):
        items = request["input"]
        last = max(n for n, item in enumerate(items) if item.get("type", "").endswith("_call"))
        return items[last + 1 :]


class Gemini(Client):
    name = "gemini"
    SETTINGS = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}},
        "tools": {"useRipgrep": False},
    }

    def set_up(self, model_url, hooks):
        (self.home / ".gemini/settings.json").write_text(json.dumps(self.SETTINGS | hooks))
        trusted = {str(self.project): "TRUST_FOLDER"}
        (self.home / ".gemini/trustedFolders.json").write_text(json.dumps(trusted))
        # With its own prompts off, only the hook stands between the model and the shell.
        arguments = ["--approval-mode", "yolo", "--model", "gemini-2.5-flash", "-p", "Tidy up"]
        return arguments, {"GOOGLE_GEMINI_BASE_URL": model_url, "GEMINI_API_KEY": "unused"}

    def shell(self, command, folder=None):
        more = {"dir_path": folder} if folder else {}
        return self.call("run_shell_command", command=command, **more)

    def input_to_write(self, name):
        return {"file_path": str(self.project / name), "content": "Hello"}

    def write(self, name):
        return self.call("write_file", **self.input_to_write(name))

    def events_of(self, call, request):
        part = {"functionCall": {"name": call[0], "args": call[1]}} if call else {"text": "Done"}
        content = {"role": "model", "parts": [part]}
        return [{"candidates": [{"content": content, "finishReason": "STOP"}]}]

    def news_in(self, request):
        return request["contents"][-1]
