// What a list says of itself while it is loading, out of date or failed.

import { visible } from "../payload/visible.js";
import { h, region } from "./dom.js";
import { dated } from "./time.js";
import { button, notice } from "./widgets.js";

/**
 * An element that is empty while `feed` is current.
 * @param {import("../data/feed.js").Feed<any>} feed
 */
export function freshness(feed) {
  const show = region(h("div.freshness"));

  function words() {
    if (!feed.error) return feed.value === undefined && h("p.list-end", null, "Loading…");
    const isStale = feed.value !== undefined;
    return notice(
      isStale ? "warn" : "bad",
      h(
        "p",
        null,
        isStale
          ? ["This may be out of date. It was last checked ", dated(feed.checkedAt), ". "]
          : "This could not be loaded. ",
        visible(feed.error.message),
      ),
      button("Try again", () => feed.refresh()),
    );
  }

  const draw = () => show(`${feed.value === undefined} ${feed.error?.message}`, words);
  feed.addEventListener("change", draw);
  return draw();
}
