// The banner that stands above every page while a stop concerns this person.

import { showBanner } from "../base/banners.js";
import { openDialog } from "../base/dialog.js";
import { count, h } from "../base/dom.js";
import { ago } from "../base/time.js";
import { button, notice } from "../base/widgets.js";
import { session } from "../data/session.js";
import { excerpt } from "../payload/visible.js";
import { liftButton } from "./stop.js";
import { stopList } from "./stop-list.js";
import { scopeInWords, stops } from "./stops.js";

/** @import { Stop } from "./stops.js" */

const REASON_CHARACTERS = 140;

/** Admins and auditors see every stop, but people's stops of their own work are no news to them. */
const concernsMe = (/** @type {Stop} */ { user_id: user, created_by: maker }) =>
  user === session.user_id || !user || user !== maker;

function showAll() {
  const list = h("div");
  const { closed } = openDialog({ title: "Stops in force", body: list });
  list.append(stopList(closed, concernsMe));
}

/** @param {Stop} widest @param {number} others */
function banner(widest, others) {
  const words = [
    "Stopped: ",
    scopeInWords(widest),
    ". ",
    h("q", null, excerpt(widest.reason, REASON_CHARACTERS)),
    " ",
    h("span.muted", null, ago(widest.created_at)),
    others > 0 && ` and ${count(others, "more stop")}`,
    stops.feed.error && " (This may be out of date.)",
  ];
  const isWhole = !others && widest.reason.length <= REASON_CHARACTERS;
  const action = isWhole ? liftButton(widest) : button("Show", showAll);
  return notice("bad", h("div.with-action", null, h("p", null, words), action));
}

export function watchStops() {
  function draw() {
    const [widest, ...others] = stops.inForce.filter(concernsMe);
    const key = `${widest?.id} ${others.length} ${Boolean(stops.feed.error)}`;
    showBanner("stops", key, () => widest && banner(widest, others.length));
  }
  stops.feed.addEventListener("change", draw);
  // At once, so that its place is above the banners that are less urgent.
  draw();
}
