"""What the inbox's tests share: the services, an agent's requests, and signed-in browsers."""

import json
import shutil
import ssl
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from urllib.parse import quote

import httpx2
import trustme
from playwright.async_api import expect
from starlette.applications import Starlette
from starlette.routing import Mount

from handrail_gateway.app import create_app as create_gateway
from handrail_gateway.settings import GatewaySettings
from handrail_review.app import create_app
from handrail_review.settings import ReviewSettings
from handrail_tools.app import create_app as create_tools
from handrail_tools.settings import ToolsSettings
from tests.harness import eventually, free_port
from tests.harness.proxy import Proxy

POLICIES = """
[[policy]]
name = "large-refunds"
nodes = ["refund"]
when = "data.amount > 500"
reviewers = ["group:finance"]
quorum = 2
expires_in = "4h"

[[policy]]
name = "other-refunds"
nodes = ["refund"]
reviewers = ["group:support"]
allow_grants = true
"""
REFUND_SCHEMA = {
    "type": "object",
    "required": ["order_id", "amount"],
    "properties": {
        "order_id": {"type": "string"},
        "amount": {"type": "number", "exclusiveMinimum": 0},
        "reason": {"enum": ["damaged", "late", "other"]},
    },
}
VIOLATIONS = """async (exclude) => {
    const options = {resultTypes: ["violations"], selectors: false, preload: false};
    const {violations} = await axe.run({exclude}, options);
    return violations.map(({id, nodes}) => [id, nodes.map((node) => node.html.slice(0, 200))]);
}"""
# Playwright would try the click five times meanwhile, and then pause for half a second.
UNTIL_SETTLED = """(dialog) => new Promise((done) => {
    const look = () => dialog.classList.contains("settling") || done();
    new MutationObserver(look).observe(dialog, {attributes: true});
    look();
})"""
VISIT = """(path) => {
    history.pushState(null, "", JSON.parse(document.body.dataset.settings).prefix + path);
    dispatchEvent(new Event("popstate"));
}"""
TOO_WIDE = """[document.documentElement, ...document.querySelectorAll('.scroller, .dialog-body')]
    .some((element) => element.scrollWidth > element.clientWidth)"""
OFF_THE_EDGE = """[...document.querySelectorAll('button, input, select, a.button')]
    .filter((control) => control.getBoundingClientRect().right > innerWidth + 1)
    .map((control) => control.outerHTML.slice(0, 200))"""


class Desk:
    """The review service and the gateway, on the test's own loop."""

    def __init__(self, serve, environment, token, browser, http):
        self.url = environment["HANDRAIL_REVIEW_URL"]
        self.environment = environment | {
            "HANDRAIL_PUBLIC_URL": self.url,
            "HANDRAIL_ALLOWED_ORIGINS": self.url,
        }
        self.service_key = environment["HANDRAIL_SERVICE_KEY"]
        self.http = http
        self.crashes = []
        self.claims = {}
        self.closing = AsyncExitStack()
        self._serve, self._token, self._browser = serve, token, browser
        self._gateway = None

    async def start(self, policies=POLICIES, live=True, **settings):
        Path("handrail.toml").write_text(policies)
        self.environment |= settings
        app = create_app(ReviewSettings.from_environment(self.variables()))
        await self._serve(app, at=self.url)
        if live:
            await self.start_gateway()

    async def start_behind_https(self, config, **settings):
        """All three services at one address and under a path prefix, as a proxy would put them."""
        Path("handrail.toml").write_text(config)
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        trustme.CA().issue_cert("127.0.0.1").configure_cert(tls)
        address = f"http://127.0.0.1:{free_port()}"
        front = await self.closing.enter_async_context(Proxy(address, tls))
        self.url = f"https://127.0.0.1:{front.port}/ops"
        self.environment |= settings | {
            "HANDRAIL_ROOT_PATH": "/ops",
            "HANDRAIL_PUBLIC_URL": self.url,
        }
        for name in ("GATEWAY_URL", "TOOLS_URL", "ALLOWED_ORIGINS"):
            self.environment[f"HANDRAIL_{name}"] = None
        review = create_app(ReviewSettings.from_environment(self.variables()))
        gateway = create_gateway(GatewaySettings.from_environment(self.variables()))
        tools = create_tools(ToolsSettings.from_environment(self.variables()))
        await self._serve(review, at=self.environment["HANDRAIL_REVIEW_URL"])
        await self._serve(gateway)
        await self._serve(tools, at=self.environment["HANDRAIL_TOOLS_INTERNAL_URL"])

        async def by_path(scope, receive, send):
            others = {"/ops/ws": gateway, "/ops/handrail.": gateway, "/ops/api/tools": tools}
            found = (app for start, app in others.items() if scope["path"].startswith(start))
            await next(found, review)(scope, receive, send)

        await self._serve(Starlette(routes=[Mount("/ops", by_path)]), at=address)

    def variables(self):
        return {name: str(value) for name, value in self.environment.items() if value is not None}

    async def start_gateway(self):
        app = create_gateway(GatewaySettings.from_environment(self.variables()))
        self._gateway = await self._serve(app, at=self.environment["HANDRAIL_GATEWAY_URL"])

    async def stop_gateway(self):
        await self._serve.stop(self._gateway)

    async def call(self, method, path, body=None, token=None):
        bearer = {"Authorization": f"Bearer {token or self.service_key}"}
        url = f"{self.url}/api/review{path}"
        response = await self.http.request(method, url, json=body, headers=bearer)
        assert response.is_success, response.text
        return response.json()

    async def ask(self, id, data=None, node="refund", **fields):
        request = {
            "user_id": "customer-1",
            "node_id": node,
            "node_exec_id": id,
            "graph_exec_id": "run-1",
            "graph_id": "refund-desk",
            "input_data": {"order_id": "A-1042", "amount": 100} if data is None else data,
            "editable": True,
            "edit_schema": REFUND_SCHEMA if node == "refund" else None,
        }
        return (await self.call("POST", "/request", request | fields))["review"]

    async def review(self, id):
        return await self.call("GET", f"/items/{quote(id, safe='')}")

    async def publish(self, *events):
        bearer = {"Authorization": f"Bearer {self.service_key}"}
        headers = bearer | {"Content-Type": "application/x-ndjson"}
        lines = "\n".join(map(json.dumps, events))
        response = await self.http.post(f"{self.url}/api/events", content=lines, headers=headers)
        assert response.is_success, response.text

    def token(self, user, **claims):
        """`finance-1` is in the group `finance`."""
        role, claims = user.split("-")[0], self.claims.get(user, {}) | claims
        return self._token(user, groups=[role], admin=role == "admin", **claims)

    async def decide(self, user, id, approved=True, **fields):
        digest = (await self.review(id))["digest"]
        item = {"node_exec_id": id, "approved": approved, "digest": digest, **fields}
        await self.call("POST", "/action", {"reviews": [item]}, self.token(user))

    async def new_page(self, **options):
        page = await self._browser.new_page(**options)
        page.on("pageerror", self.crashes.append)
        page.on("console", self._note_violation)
        return page

    def _note_violation(self, message):
        if "Content Security Policy" in message.text or "Trusted" in message.text:
            self.crashes.append(message.text)

    async def open(self, user, path="/", state="Live", **options):
        page = await self.new_page(**options)
        await page.goto(f"{self.url}{path}#token={self.token(user)}")
        await expect(page.locator(".liveness")).to_have_text(state)
        return page


@asynccontextmanager
async def open_desk(serve, environment, token, browser=None):
    async with httpx2.AsyncClient(trust_env=False, verify=False, timeout=60) as http:
        desk = Desk(serve, environment, token, browser, http)
        async with desk.closing:
            yield desk
    assert desk.crashes == []


async def run_provider(launch, node_modules, script, *arguments):
    folder = Path("provider").absolute()
    folder.mkdir()
    (folder / "node_modules").symlink_to(node_modules)
    provider = await launch("node", shutil.copy(script, folder), *arguments)
    await eventually(lambda: "listening" in provider.log() or not provider.running)
    assert provider.running, provider.log()


async def start_provider(desk, launch, node_modules, token_seconds=3600):
    """Run the OpenID Connect provider, and return the settings that sign in through it."""
    script, port = Path(__file__).with_name("inbox_provider.mjs"), free_port()
    await run_provider(launch, node_modules, script, port, desk.url, token_seconds)
    return {
        "HANDRAIL_JWT_SECRET": None,
        "HANDRAIL_JWKS_URL": f"http://127.0.0.1:{port}/jwks",
        "HANDRAIL_JWT_ISSUER": f"http://127.0.0.1:{port}",
        "HANDRAIL_REVIEW_AUDIENCE": "reviews",
        "HANDRAIL_OIDC_CLIENT_ID": "inbox",
        "HANDRAIL_OIDC_CLIENT_SECRET": "the-secret-of-the-inbox",
        "HANDRAIL_OIDC_PARAMETERS": "resource=urn:handrail:reviews",
    }


async def sign_in(page, user):
    """At the provider's page."""
    await page.get_by_label("User").fill(user)
    await press(page, "Continue")
    await expect(page.locator(".account .name")).to_have_text(user)


async def press(within, name):
    await within.get_by_role("button", name=name, exact=True).click()


async def visit(page, path):
    """As a link within the inbox does, which costs a fifth of loading the page anew."""
    await page.evaluate(VISIT, path)


async def unroute(page, *patterns):
    """Keeps one idle route, since Chromium can lose a request as the last one is removed."""
    await page.route("/nothing", lambda route: route.fallback())
    for pattern in patterns:
        await page.unroute(pattern)


async def choose(dialog, name):
    """Press a dialog's button, once that no longer counts as a slip."""
    await dialog.evaluate(UNTIL_SETTLED)
    await press(dialog, name)


async def confirm(page, name="Approve"):
    await choose(page.get_by_role("dialog"), name)
    await expect(page.locator("dialog")).to_have_count(0)


async def check_screen(page, node_modules, with_sidebar=False):
    """axe finds nothing on the page as it stands, and nothing scrolls sideways.

    The sidebar is the same on every page, and would take a third of axe's time.
    """
    if not await page.evaluate("'axe' in window"):
        # Unlike `evaluate`, this compiles a script once for all the pages of a process.
        devtools = await page.context.new_cdp_session(page)
        axe = (node_modules / "axe-core/axe.min.js").read_text()
        await devtools.send("Runtime.evaluate", {"expression": axe})
    assert await page.evaluate(VIOLATIONS, [] if with_sidebar else [".sidebar"]) == []
    await check_fit(page)


async def check_fit(page):
    assert await page.evaluate(f"[{OFF_THE_EDGE}, {TOO_WIDE}]") == [[], False]


async def set_text_size(page, pixels):
    """As the browser's own setting does. The usual size is 16."""
    devtools = await page.context.new_cdp_session(page)
    await devtools.send("Page.setFontSizes", {"fontSizes": {"standard": pixels}})


async def count_elements(page):
    return await page.evaluate("document.body.querySelectorAll('*').length")
