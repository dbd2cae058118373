// The budgets that reviews count towards, as they stand now.

import { h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { useChanges, useLasting } from "../base/hooks.js";
import { inWords } from "../base/names.js";
import { isDots } from "../base/router.js";
import { notice, section } from "../base/widgets.js";
import { reviewApi } from "../data/api.js";
import { Feed } from "../data/feed.js";
import { isWaiting } from "../data/reviews.js";
import { isOver, standing, terms, WHILE_UNKNOWN, whose } from "./figures.js";

/**
 * @typedef {{items: import("./figures.js").Budget[], makes_unknown: string[]}} BudgetPage
 * @typedef {Feed<Map<string, BudgetPage>>} BudgetsById
 * @typedef {{shared?: BudgetsById, edit?: import("../edit/check.js").Checked}} Options
 */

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
        budgets.set(id, page);
    return budgets;
  }
  return new Feed(load, { signal });
}

/** @param {string[]} totals Those that an approval would make unknown. */
const cannotBeCounted = (totals) =>
  totals.length > 0 &&
  notice(
    "warn",
    h("b", null, "This amount cannot be counted. "),
    "It is missing or cannot be worked out, or it is text, such as “1,900” in place of 1900. ",
    `If you approve it, the total of ${totals.map((name) => `“${inWords(name)}”`).join(" and ")} `,
    `is unknown for the rest of its period, and later ${WHILE_UNKNOWN} `,
    "To avoid that, correct the amount, or send the request back or reject it.",
  );

/** @param {{review: any} & Options} props */
function Budgets({ review, shared, edit }) {
  const id = review.node_exec_id;
  const feed = useChanges(
    useLasting((signal) => shared ?? followBudgets([review], signal), [id, review.digest]),
  );
  const page = feed.value?.get(id);
  const warning = isWaiting(review) && cannotBeCounted((edit ?? page)?.makes_unknown ?? []);
  const rows = page?.items.map((budget) =>
    h(
      "li.budget",
      null,
      standing(budget, [inWords(budget.name), " · ", whose(budget)]),
      h("p.hint", null, terms(budget)),
    ),
  );
  if (!feed.error && rows?.length === 0) return warning;
  return section(
    "Budgets now",
    h("div.stack", null, freshness(feed), warning, h("ul.card.divided", null, rows)),
  );
}

/** @param {any} review @param {Options} [options] `shared` is for several reviews shown together. */
export const budgetsOf = (review, options) =>
  isCounted(review) && h(Budgets, { review, ...options });

/** For the top of a dialog, in which each one's budgets may be screens away. @param {{feed: BudgetsById}} props */
export function OverBudget({ feed }) {
  const pages = [...(useChanges(feed).value?.values() ?? [])];
  const over = pages.filter((page) => page.items.some(isOver));
  const uncounted = pages.filter((page) => page.makes_unknown.length > 0);
  const verb = over.length === 1 ? "counts" : "count";
  return [
    over.length > 0 &&
      notice("warn", `${over.length} of these ${verb} towards a budget that is over its limit.`),
    uncounted.length > 0 &&
      notice("warn", `The amount of ${uncounted.length} of these cannot be counted. See below.`),
  ];
}
