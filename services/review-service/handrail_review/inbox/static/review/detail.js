// One review, open. It is read again every few seconds: the gateway may be down, admins hear
// nothing of others' reviews, and even one that has ended can be erased.

import { h, joined } from "../base/dom.js";
import { useChanges, useFeed, useLayoutEffect, useRef } from "../base/hooks.js";
import { isOpaque } from "../base/names.js";
import { backLink } from "../base/panes.js";
import { reviewPath, settings } from "../base/router.js";
import { empty, failure, iconButton, notice, toast } from "../base/widgets.js";
import { agentOf, reviews } from "../data/reviews.js";
import { visible } from "../payload/visible.js";
import { Sheet } from "./sheet.js";

const NOT_FOUND = [
  "search",
  "No such review",
  "The link is wrong, or the review is not one that you may see.",
];

/** @param {string} id */
async function copyLink(id) {
  await navigator.clipboard.writeText(location.origin + settings.prefix + reviewPath(id));
  toast("Link copied");
}

/** @param {any} review */
function crumbs(review) {
  const names = [agentOf(review), !isOpaque(review.graph_exec_id) && review.graph_exec_id];
  return joined(names.filter(Boolean).map(visible), " › ");
}

/** @param {{id: string, back: string, next?: () => void}} props `next` opens the following review. */
export function ReviewPane({ id, back, next }) {
  const feed = useFeed(async () => Boolean(await reviews.fetch(id)), id);
  const latest = useChanges(reviews).get(id);
  // The list forgets a review that has stopped waiting.
  const last = useRef();
  last.current = latest ?? last.current;
  const review = last.current;
  useLayoutEffect(() => void (review && !latest && feed.refresh()), [latest]);

  const { error } = feed;
  const isGone = error?.status === 404 || feed.value === false;
  const absence = isGone ? empty(NOT_FOUND) : error && h("div.sheet", null, failure(error));
  return h(
    "section.pane.review",
    { "aria-label": "Review", tabindex: -1 },
    h(
      "div.bar",
      null,
      backLink(back),
      h("h1.unseen", null, "Review"),
      h("p.crumbs.clipped", null, review && crumbs(review)),
      navigator.clipboard &&
        h(
          "span.push",
          null,
          iconButton("Copy link", "link", () => copyLink(id)),
        ),
    ),
    h(
      "div.staleness",
      null,
      review &&
        error &&
        !isGone &&
        notice("warn", "This may be out of date. ", visible(error.message)),
    ),
    review ? h(Sheet, { review, next, isGone }) : h("div.scroller", { tabindex: 0 }, absence),
  );
}
