// The stops in force, as a list.

import { count, h, keyed, region } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { dated } from "../base/time.js";
import { button } from "../base/widgets.js";
import { whom } from "../pages/asked-by.js";
import { visible } from "../payload/visible.js";
import { liftButton } from "./stop.js";
import { scopeInWords, stops } from "./stops.js";

/** @import { Stop } from "./stops.js" */

const AT_ONCE = 10;

/** @param {Stop} stop */
const row = (stop) =>
  h(
    "li.with-action",
    null,
    h(
      "div",
      null,
      h("p", null, "Stopped: ", scopeInWords(stop)),
      h("p", null, h("q", null, visible(stop.reason))),
      h("p.hint", null, dated(stop.created_at), stop.created_by && [" by ", whom(stop.created_by)]),
    ),
    liftButton(stop),
  );

/**
 * @param {AbortSignal} signal
 * @param {(stop: Stop) => boolean} isListed
 */
export function stopList(signal, isListed = () => true) {
  const [list, end] = [h("ul.card.divided", { tabindex: -1 }), h("div")];
  const idOf = (/** @type {Stop} */ stop) => stop.id;
  const showRows = keyed(list, { key: idOf, version: idOf, draw: row });
  const showEnd = region(end);
  let most = AT_ONCE;

  function showMore() {
    most += AT_ONCE;
    draw();
  }

  function draw() {
    const listed = stops.inForce.filter(isListed);
    const left = listed.length - most;
    const isNone = stops.feed.value && !stops.feed.error && !listed.length;
    showRows(listed.slice(0, most));
    showEnd(`${left} ${isNone}`, () =>
      left > 0
        ? button(`Show more (${count(left, "stop")} left)`, showMore)
        : isNone && h("p.muted", null, "No stop is in force."),
    );
  }

  stops.addEventListener("change", draw, { signal });
  draw();
  return h("div.stack", null, freshness(stops.feed), list, end);
}
