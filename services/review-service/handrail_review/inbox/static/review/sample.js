// A few of the reviews that an action would touch, so that a person knows what they confirm.

import { askedBy } from "../base/asked-by.js";
import { figure, h } from "../base/dom.js";
import { agentOf, titleOf } from "../data/reviews.js";
import { excerpt } from "../payload/visible.js";
import { summary } from "./summary.js";

export const SAMPLE_SIZE = 4;

/** @param {any} review */
const row = (review) =>
  h(
    "li",
    null,
    h(
      "p",
      null,
      h("b", null, excerpt(titleOf(review), 120)),
      " ",
      h("span.hint", null, askedBy(agentOf(review), review.user_id)),
    ),
    h("p.hint.clipped", null, summary(review)),
  );

/** @param {unknown[]} some @param {number} total How many there are in all. */
export function reviewSample(some, total) {
  const shown = some.slice(0, SAMPLE_SIZE);
  const left = total - shown.length;
  return h(
    "ul.card.divided.sample",
    null,
    shown.map(row),
    left > 0 && h("li.hint", null, `and ${figure(left)} more`),
  );
}
