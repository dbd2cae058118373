// Reviews as the rows of a list, and as what opens beside it.

import { askedBy } from "../base/asked-by.js";
import { h } from "../base/dom.js";
import { place, reviewPath } from "../base/router.js";
import { ago, timeLeft } from "../base/time.js";
import { badge } from "../base/widgets.js";
import { agentOf, approvals, isWaiting, titleOf } from "../data/reviews.js";
import { excerpt } from "../payload/visible.js";
import { warningBadge } from "./circumstances.js";
import { ReviewPane } from "./detail.js";
import { outcomeOf, reviewStatus } from "./status.js";
import { summary } from "./summary.js";

/** The outcomes that matter more than the approval before them. @type {Record<string, string[]>} */
const TROUBLE = {
  unknown: ["warn", "question", "Outcome unknown"],
  failed: ["bad", "warning", "Approved, then failed"],
};
const DISPUTED = ["warn", "warning", "A late report disagrees"];

/** @param {any} review */
const status = (review) =>
  review.late_report ? DISPUTED : (TROUBLE[outcomeOf(review)] ?? reviewStatus(review));

/** @param {any} review @param {boolean} [isAmongDecided] */
function content(review, isAmongDecided) {
  const waiting = isWaiting(review);
  const given = approvals(review);
  return [
    h(
      "span.line",
      null,
      h("span.title.clipped", null, excerpt(titleOf(review), 120)),
      h("span.push", null, ago(review.created_at)),
    ),
    h("span.summary.clipped", null, summary(review)),
    warningBadge(review),
    h(
      "span.line",
      null,
      h("span.clipped", null, askedBy(agentOf(review), review.user_id)),
      waiting &&
        review.quorum > 1 &&
        badge(given ? "good" : "neutral", "check", `${given} of ${review.quorum}`),
      h(
        "span.push",
        null,
        waiting && !isAmongDecided
          ? review.expires_at && timeLeft(review.expires_at)
          : status(review)[2],
      ),
    ),
  ];
}

/** @type {import("../lists/rows.js").Kind} */
export const REVIEWS = {
  keyOf: (review) => review.node_exec_id,
  pathOf: (review) => reviewPath(review.node_exec_id, place().page, place().filters),
  status,
  Content: ({ item }) => content(item),
  Detail: ReviewPane,
  nothingOpen: ["inbox", "Nothing is open", "Choose a review from the list, or press J."],
};

/** @type {import("../lists/rows.js").Kind} */
export const PAST_REVIEWS = { ...REVIEWS, Content: ({ item }) => content(item, true) };
