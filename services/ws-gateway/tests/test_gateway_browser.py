"""handrail.js, in Chromium and from npm."""

import json
import time
from importlib.resources import files

import pytest
from starlette.applications import Starlette
from starlette.responses import HTMLResponse
from starlette.routing import Route

from gateway_support import node_event, notification, numbered, piece
from tests.harness import eventually
from tests.harness.manual import examples_in

WATCH = """async ({script, tokens, ...options}) => {
  const { HandrailClient, stringifyJson } = await import(script);
  const seen = (window.seen = { events: [], gaps: [], statuses: [], errors: [], tokens: 0 });
  const record = (data) => seen.events.push(stringifyJson(data.n));
  window.client = new HandrailClient({
    token: async () => tokens[Math.min(seen.tokens++, tokens.length - 1)],
    onNotification: record,
    onGap: (gap) => seen.gaps.push(gap),
    onStatus: (status) => seen.statuses.push(status),
    onError: (error) => seen.errors.push([error.code, error.message]),
    maxDelayMs: 300,
    ...options,
  });
  window.run = client.subscribeRun("run", record, { since: "start" });
  await run.ready.catch(() => {});
}"""


@pytest.fixture
async def watch(page, serve):
    """Runs the client on a page of another origin, and gives a way to wait for what it saw."""
    await page.goto(await serve(Starlette(routes=[Route("/", HTMLResponse("<p>app"))])))

    async def saw(name, expected):
        async def matches():
            assert await page.evaluate(f"seen.{name}") == expected
            return True

        await eventually(matches)

    async def watch(gateway, tokens, **options):
        await page.evaluate(
            WATCH, {"script": f"{gateway.url}/handrail.js", "tokens": tokens, **options}
        )
        return saw

    return watch


async def test_it_resumes_across_a_killed_gateway(spawn, watch, publish, token):
    process = await spawn("gateway")
    await publish(*numbered([0]))
    saw = await watch(process, [token()])
    await publish.batch(numbered([1, 9007199254740993]))
    await saw("events", ["0", "1", "9007199254740993"])

    await process.kill()
    await publish(notification(3), *numbered([4]))
    await process.start()
    await publish(*numbered([5]))

    await saw("events", ["0", "1", "9007199254740993", "3", "4", "5"])
    await saw("statuses", ["open", "reconnecting", "open"])
    await saw("gaps", [])


async def test_text_is_whole_across_a_reconnect(gateway, watch, page, publish, token, proxy):
    link = await proxy(gateway.ws_url)
    await publish(piece(0, "😀 H", "chat"), piece(7, "end", "chat", step="tail"))
    saw = await watch(gateway, [token()], url=link.url)
    await page.evaluate("""async () => {
      seen.texts = {};
      const onText = (id, text, { partial, agent }) => {
        seen.texts[`${agent} ${id}`] = partial ? `…${text}` : text;
      };
      await client.subscribeRun("chat", { onText }).ready;
    }""")
    await publish(piece(3, "el", "chat"), piece(0, "Other", "chat", agent="other"))
    texts = {"graph call": "😀 Hel", "graph tail": "…end", "other call": "Other"}
    await saw("texts", texts)

    link.refuse()
    await saw("statuses.at(-1)", "reconnecting")
    whole = {"status": "COMPLETED", "output_data": {"text": ["At the end"]}}
    await publish(piece(5, "lo", "chat"), node_event("chat", node_exec_id="tail", **whole))
    link.restore()
    await publish(piece(7, "!", "chat"))

    await saw("texts", texts | {"graph call": "😀 Hello!", "graph tail": "At the end"})
    await saw("events", [])


async def test_it_leaves_a_silent_connection_and_reports_a_gap(
    start, watch, page, publish, token, proxy
):
    gateway = await start(max_replay_bytes=50_000)
    link = await proxy(gateway.ws_url)
    saw = await watch(gateway, [token()], url=link.url, heartbeatMs=500)

    link.blackhole()
    await publish.batch(numbered(range(5), size=30_000))
    await saw("statuses.at(-1)", "reconnecting")
    link.restore()

    await saw(
        "gaps", [{"channel": None}, {"channel": "alice|graph_exec#run", "graph_exec_id": "run"}]
    )
    await publish(*numbered([5]))
    await saw("events", ["5"])
    await page.evaluate("run.unsubscribe()")
    await publish(node_event(n=-1), notification(6))
    await saw("events", ["5", "6"])


async def test_it_renews_a_token_and_gives_up_on_a_bad_one(gateway, watch, publish, token):
    expiry = time.time() + 4
    saw = await watch(gateway, [token(exp=expiry), token()])
    await eventually(lambda: time.time() > expiry + 0.2)
    await publish(notification(1))
    await saw("events", ["1"])
    await saw("statuses", ["open"])

    await watch(gateway, [token(exp=1)])
    await saw("errors", [[4003, "Invalid token"]])
    await saw("statuses.at(-1)", "closed")


async def test_npm_installs_it_with_its_types_and_its_json_is_exact(run, node_modules, tmp_path):
    (tmp_path / "package.json").write_text('{"type": "module"}')
    folder = files("handrail_gateway") / "client"
    await run("npm", "install", "--install-links", "--offline", "--no-audit", folder)
    (tmp_path / "use.ts").write_text("""
        import { HandrailClient, parseJson, stringifyJson } from "handrail-client";
        declare const process: { argv: string[] };
        export const watch = () =>
          new HandrailClient({ token: "t", onGap: (gap) => gap.channel?.length })
            .subscribeGraph("g", (event) => event.id.length, { since: "start" }).ready;
        export const read = (client: HandrailClient) =>
          client.subscribeRun("r", { onText: (id, text, { partial }) => partial || id + text });
        // @ts-expect-error: a token is required
        export const wrong = () => new HandrailClient({});
        // Millions of escapes in one string must not overflow the stack.
        parseJson(`["${"\\\\n".repeat(2 ** 22)}", 9007199254740993]`);
        console.log(stringifyJson(parseJson(process.argv[2])));
    """)
    options = ["--strict", "--skipDefaultLibCheck", "--module", "nodenext"]
    await run(node_modules / ".bin/tsc", *options, "use.ts")
    value = {
        "big": [2**53, -(2**53) - 1, 10**40, 2**53 - 1, 0.12345678901234566, 1.5e300],
        "90071992547409931": 'text \\" 90071992547409931 \x00\\',
    }

    result = await run("node", "use.js", json.dumps(value))

    assert result.json() == value


async def test_the_manuals_example_prints_a_run(gateway, page, serve, publish, token):
    script = examples_in("events.md", "js")[0].replace("http://127.0.0.1:8001", gateway.url)
    routes = [
        Route("/", HTMLResponse(f"<script type=module>{script}</script>")),
        Route("/my-app/token", HTMLResponse(token())),
    ]
    printed = []
    page.on("console", lambda message: printed.append(message.text))
    await publish(node_event("run-1", status="REVIEW"))

    await page.goto(await serve(Starlette(routes=routes)))

    await eventually(lambda: "REVIEW" in printed)
