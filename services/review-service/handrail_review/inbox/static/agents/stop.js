// Asking before a stop is made or lifted.

import { labelled } from "../base/controls.js";
import { openDialog } from "../base/dialog.js";
import { count, h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { useChanges, useFeed } from "../base/hooks.js";
import { badge, button, notice, toast } from "../base/widgets.js";
import { api, reviewApi } from "../data/api.js";
import { reviews } from "../data/reviews.js";
import { session } from "../data/session.js";
import { write, writeOnce } from "../data/writes.js";
import { visible } from "../payload/visible.js";
import { reviewSample, SAMPLE_SIZE } from "../review/sample.js";
import {
  covers,
  FIELDS,
  isEverything,
  isSame,
  mayLift,
  mayStop,
  readStops,
  scopeInWords,
  stops,
} from "./stops.js";

/** @import { Scope, Stop } from "./stops.js" */

const LONGEST_REASON = 500;

/** @param {Scope} scope */
async function waitingUnder(scope) {
  const query = { ...scope, status: "WAITING" };
  const page = await reviewApi("GET", "/items", { query: { ...query, limit: SAMPLE_SIZE } });
  const { total } = page.next_cursor
    ? await reviewApi("GET", "/stats", { query })
    : { total: { count: page.items.length } };
  return { latest: page.items, total: total.count };
}

/** The reviews that would be withdrawn. A stop can be urgent, so it never waits for them. @param {{scope: Scope}} props */
function Withdrawals({ scope }) {
  const feed = useFeed(() => waitingUnder(scope), scope);
  const { latest, total } = feed.value ?? {};
  const words = total
    ? [h("b", null, count(total, "waiting review")), " will be withdrawn for good:"]
    : "No review is waiting, so none will be withdrawn.";
  return h(
    "div.stack",
    null,
    freshness(feed),
    feed.value && h("p", null, words),
    total > 0 && reviewSample(latest, total),
  );
}

/** @param {{scope: Scope}} props */
function OtherStop({ scope }) {
  const other = useChanges(stops).covering(scope);
  return other && notice("warn", "This is stopped already: ", visible(other.reason));
}

/** @param {Scope} asked The fields of `POST /api/stops`. With none, everything is stopped. */
export function openStopDialog(asked) {
  /** @type {Scope} */
  const scope = Object.fromEntries(FIELDS.map((field) => [field, asked[field] ?? undefined]));
  const all = isEverything(scope);
  const reason = h("textarea.note", {
    name: "reason",
    autofocus: true,
    required: true,
    maxlength: LONGEST_REASON,
  });
  const isThis = (/** @type {Stop} */ stop) =>
    stop.created_by === session.user_id && isSame(stop, scope);
  const send = writeOnce(
    "the stop is in force",
    (/** @type {string} */ reason) => api("POST", "/stops", { body: { ...scope, all, reason } }),
    async () => (await readStops()).find(isThis),
  );

  /** @param {Record<string, string>} fields */
  async function submit({ reason }) {
    if (!reason.trim()) throw new Error("Give a reason, for the people whom this stops.");
    await send(reason.trim());
    // The banner tells of it, unless the stops cannot be read.
    stops.feed.refresh().then(() => stops.feed.error && toast("Stopped ", scopeInWords(scope)));
    reviews.refresh();
  }

  openDialog({
    title: ["Stop ", scopeInWords(scope), "?"],
    body: h(
      "div.stack",
      null,
      h(OtherStop, { scope }),
      labelled("Reason", reason, "Agents and their users can read it."),
      h(Withdrawals, { scope }),
      h(
        "p.muted",
        null,
        "Until the stop is lifted, new requests and tool calls are refused, and unused approvals " +
          "are held back. Queued calls are cancelled. Calls that are already running go on.",
      ),
    ),
    action: all ? "Stop everything" : "Stop",
    kind: "danger",
    submit,
  });
}

/** A button for whoever may stop this work, which gives way to a badge while it is stopped. @param {{scope: Scope, label: string}} props */
export function StopControl({ scope, label }) {
  if (useChanges(stops).covering(scope)) return badge("bad", "stopped", "Stopped");
  return mayStop(scope) && button(label, () => openStopDialog(scope), { symbol: "stopped" });
}

/** @param {Stop} stop */
export function openLiftDialog(stop) {
  async function submit() {
    await write(
      "the stop is lifted",
      () => api("DELETE", `/stops/${stop.id}`),
      async () => (await readStops()).every(({ id }) => id !== stop.id),
    );
    toast("The stop is lifted");
    stops.feed.refresh();
  }
  const other = stops.inForce.find((each) => each.id !== stop.id && covers(each, stop));
  const body = [
    h("p.card.padded", null, h("q", null, visible(stop.reason))),
    other
      ? notice("warn", "Another stop, of ", scopeInWords(other), ", will still cover this.")
      : h("p", null, "What it covers may go on, and unused approvals can be used again."),
    h("p.muted", null, "What it withdrew or cancelled does not come back."),
  ];
  const title = ["Lift the stop of ", scopeInWords(stop), "?"];
  openDialog({ title, body, action: "Lift", submit });
}

/** For whoever may lift it. @param {Stop} stop */
export const liftButton = (stop) => mayLift(stop) && button("Lift", () => openLiftDialog(stop));
