"""Firefox, driven over WebDriver BiDi: Playwright drives only a build of its own."""

import json
import re
import shlex
import shutil

import pytest
from websockets.asyncio.client import connect

from tests.harness import debian, eventually
from tests.harness.supplies import empty, locked, needed_by, output_of, say

ENTER, CONTROL = "\ue007", "\ue009"
_LAUNCHER = """#!/bin/sh
export LD_LIBRARY_PATH={libraries}
exec {program} "$@"
"""
# With no names to look up, Firefox can fetch nothing for itself. The rest saves CPU.
_PREFERENCES = """
user_pref("network.dns.disabled", true);
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("fission.autostart", false);
user_pref("browser.tabs.remote.separatePrivilegedContentProcess", false);
user_pref("browser.newtab.preload", false);
user_pref("extensions.webextensions.remote", false);
user_pref("network.process.enabled", false);
user_pref("layout.frame_rate", 10);
user_pref("ui.prefersReducedMotion", 1);
user_pref("javascript.options.ion", false);
"""


@needed_by("firefox")
def _find_or_fetch():
    """The path of a Firefox: the one on PATH, the one fetched before, or Debian's."""
    if program := shutil.which("firefox-esr") or shutil.which("firefox"):
        return program
    with locked("firefox") as folder:
        launcher = folder / "launch"
        if not launcher.exists():
            say(f"Fetching Firefox with apt into {folder} (once only)")
            empty(folder)
            libraries = shlex.quote(debian.unpack(["firefox-esr"], folder))
            program = shlex.quote(str(folder / "usr/lib/firefox-esr/firefox-esr"))
            launcher.write_text(_LAUNCHER.format(libraries=libraries, program=program))
            launcher.chmod(0o755)
        output_of(launcher, "--version")
        return launcher


class Tab:
    def __init__(self, socket):
        self._socket = socket
        self._context = None
        self.errors = []
        """What the page has thrown, or logged as an error."""

    async def start(self):
        await self._ask("session.new", capabilities={})
        self._context = (await self._ask("browsingContext.getTree"))["contexts"][0]["context"]
        await self._ask("session.subscribe", events=["log.entryAdded"], contexts=[self._context])

    async def _ask(self, method, **params):
        await self._socket.send(json.dumps({"id": 1, "method": method, "params": params}))
        while (answer := json.loads(await self._socket.recv()))["type"] == "event":
            if answer["params"]["level"] == "error":
                self.errors.append(answer["params"]["text"])
        assert answer["type"] == "success", answer
        return answer["result"]

    async def goto(self, url):
        await self._ask("browsingContext.navigate", context=self._context, url=url, wait="complete")

    async def find(self, selector, text=""):
        """Wait for an element that holds `text`."""
        script = f"""[...document.querySelectorAll({json.dumps(selector)})]
            .find((each) => each.textContent.includes({json.dumps(text)}))"""
        asked = {"expression": script, "target": {"context": self._context}, "awaitPromise": False}

        async def look():
            return (await self._ask("script.evaluate", **asked))["result"].get("sharedId")

        return {"sharedId": await eventually(look)}

    async def click(self, selector, text=""):
        origin = {"type": "element", "element": await self.find(selector, text)}
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": origin}
        presses = [{"type": kind, "button": 0} for kind in ("pointerDown", "pointerUp")]
        await self._perform("pointer", [move, *presses])

    async def press(self, *chords):
        """The keys of each chord are held down together."""
        actions = [
            {"type": kind, "value": key}
            for chord in chords
            for kind in ("keyDown", "keyUp")
            for key in chord
        ]
        await self._perform("key", actions)

    async def _perform(self, device, actions):
        source = {"type": device, "id": device, "actions": actions}
        await self._ask("input.performActions", context=self._context, actions=[source])


@pytest.fixture
async def firefox(launch, tmp_path):
    profile = tmp_path / "firefox"
    profile.mkdir()
    (profile / "user.js").write_text(_PREFERENCES)
    options = ("--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", 0)
    process = await launch(_find_or_fetch(), *options, HOME=profile)

    def address():
        assert process.running, process.log()
        return re.search(r"BiDi listening on (ws://\S+)", process.log())

    async with connect(f"{(await eventually(address))[1]}/session", proxy=None) as socket:
        tab = Tab(socket)
        await tab.start()
        yield tab
    assert tab.errors == []
