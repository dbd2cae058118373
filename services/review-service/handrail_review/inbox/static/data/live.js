// The connection to the gateway. The inbox works without it, only less promptly.

import { settings } from "../base/router.js";
import { reviews } from "./reviews.js";
import { readsAll, token } from "./session.js";

const RETRY_MILLISECONDS = 3000;
const POLL_MILLISECONDS = { live: 15_000, otherwise: 4000, longest: 60_000 };
// A long list takes long to fetch, so it is fetched less often.
const REST_PER_WORK = 10;

/** Fires "change". `state` is "connecting", "live" or "down". */
export const live = Object.assign(new EventTarget(), { state: "connecting" });

const watches = new Set();
let client = null;

function setState(state) {
  if (state === live.state) return;
  live.state = state;
  live.dispatchEvent(new Event("change"));
}

async function connect(attempt = 0) {
  const retry = () => setTimeout(connect, RETRY_MILLISECONDS, attempt + 1);
  let module;
  try {
    // A browser remembers that an import failed, so each attempt needs its own address.
    module = await import(settings.clientUrl + (attempt ? `?attempt=${attempt}` : ""));
  } catch {
    setState("down");
    return retry();
  }
  client = new module.HandrailClient({
    url: settings.gatewayUrl ?? undefined,
    token,
    onNotification({ type, node_exec_id: id }) {
      if (type === "review" && typeof id === "string") reviews.hint(id);
    },
    onStatus(status) {
      setState(status === "open" ? "live" : "down");
      // This covers whatever happened before the socket opened, a gap included.
      if (status === "open") reviews.refresh();
      if (status === "closed") {
        client = null;
        retry();
      }
    },
  });
  for (const start of watches) start();
}

/** Follow one of the user's own runs from the cursor `since`, until `stop()`. */
export function followRun(id, since, { onEvent, onGap }) {
  let [subscription, isJoined] = [null, false];
  function start() {
    isJoined = false;
    subscription = client?.subscribeRun(id, onEvent, { since, onGap });
    subscription?.ready.then(
      () => (isJoined = true),
      () => {},
    );
  }
  function stop() {
    watches.delete(start);
    subscription?.unsubscribe();
  }
  watches.add(start);
  start();
  return { stop, isLive: () => isJoined && watches.has(start) && live.state === "live" };
}

async function poll() {
  const started = performance.now();
  await reviews.refresh();
  const ended = performance.now();
  const rest = Math.min((ended - started) * REST_PER_WORK, POLL_MILLISECONDS.longest);
  const timer = setInterval(() => {
    // Admins and auditors list everyone's reviews, but are notified only of their own.
    const hearsAll = live.state === "live" && !reviews.error && !readsAll();
    const pause = POLL_MILLISECONDS[hearsAll ? "live" : "otherwise"];
    if (performance.now() - ended < Math.max(pause, reviews.error ? 0 : rest)) return;
    clearInterval(timer);
    poll();
  }, 500);
}

export function keepCurrent() {
  connect();
  poll();
}
