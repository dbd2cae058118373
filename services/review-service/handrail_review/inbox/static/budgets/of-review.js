// The budgets that reviews count towards, as they stand now.

import { h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { useChanges, useLasting } from "../base/hooks.js";
import { inWords } from "../base/names.js";
import { isDots } from "../base/router.js";
import { notice, section } from "../base/widgets.js";
import { reviewApi } from "../data/api.js";
import { Feed } from "../data/feed.js";
import { isOver, standing, terms, whose } from "./figures.js";

/** @typedef {Feed<Map<string, import("./figures.js").Budget[]>>} BudgetsById */

// A browser has six connections to a host, and a vote must not queue behind these.
const ASKED_AT_ONCE = 3;

/** @param {any} review */
const isCounted = (review) => review.totals?.size > 0 && !isDots(review.node_exec_id);

/** @param {any[]} reviews @param {AbortSignal} signal @returns {BudgetsById} */
export function followBudgets(reviews, signal) {
  async function load() {
    const ids = reviews.filter(isCounted).map((review) => review.node_exec_id);
    const budgets = new Map();
    const read = async (/** @type {string} */ id) =>
      /** @type {const} */ ([id, await reviewApi("GET", `/budgets/${encodeURIComponent(id)}`)]);
    while (ids.length && !signal.aborted)
      for (const [id, page] of await Promise.all(ids.splice(0, ASKED_AT_ONCE).map(read)))
        budgets.set(id, page.items);
    return budgets;
  }
  return new Feed(load, { signal });
}

/** @param {{review: any, shared?: BudgetsById}} props */
function Budgets({ review, shared }) {
  const id = review.node_exec_id;
  const feed = useChanges(useLasting((signal) => shared ?? followBudgets([review], signal), [id]));
  const rows = feed.value
    ?.get(id)
    ?.map((budget) =>
      h(
        "li.budget",
        null,
        standing(budget, [inWords(budget.name), " · ", whose(budget)]),
        h("p.hint", null, terms(budget)),
      ),
    );
  if (!feed.error && rows?.length === 0) return null;
  return section(
    "Budgets now",
    h("div.stack", null, freshness(feed), h("ul.card.divided", null, rows)),
  );
}

/** @param {any} review @param {BudgetsById} [shared] Where several reviews are shown together. */
export const budgetsOf = (review, shared) => isCounted(review) && h(Budgets, { review, shared });

/** For the top of a dialog, in which each one's budgets may be screens away. @param {{feed: BudgetsById}} props */
export function OverBudget({ feed }) {
  const over = [...(useChanges(feed).value?.values() ?? [])].filter((each) => each.some(isOver));
  const verb = over.length === 1 ? "counts" : "count";
  return (
    over.length > 0 &&
    notice("warn", `${over.length} of these ${verb} towards a budget that is over its limit.`)
  );
}
