// For the next try at a request that was sent back: what was asked for, and what has changed.

import { h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { useFeed } from "../base/hooks.js";
import { link, place, reviewPath } from "../base/router.js";
import { captioned, section } from "../base/widgets.js";
import { reviews } from "../data/reviews.js";
import { changes } from "../payload/changes.js";
import { differences } from "../payload/diff.js";
import { longText } from "../payload/visible.js";
import { ending } from "./status.js";

const TITLE = "This is another try";

/** @param {any} earlier @param {any} review */
function compared(earlier, review) {
  if (earlier.erased) return h("p.muted", null, "The request that was sent back has been erased.");
  const changed = differences(earlier.payload, review.original_payload);
  return [
    captioned(ending(earlier), h("blockquote", null, longText(earlier.review_message ?? ""))),
    changed.length
      ? captioned("What the agent changed", changes(changed, review.edit_schema))
      : h("p.notice.warn", null, "The agent has changed nothing."),
  ];
}

/** @param {{review: any}} props */
export function Revised({ review }) {
  const id = review.revises;
  const feed = useFeed(() => reviews.fetch(id), id);
  if (feed.error?.status === 404)
    return section(TITLE, h("p.muted", null, "The one that was sent back is not open to you."));
  return section(
    TITLE,
    h("div.stack", null, freshness(feed), feed.value && compared(feed.value, review)),
    link("a", reviewPath(id, place().page, place().filters), {}, "See the earlier request"),
  );
}
