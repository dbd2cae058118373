// For admins and auditors: what has been spent of each budget, and what is left.

import { count, h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { useFeed, usePages } from "../base/hooks.js";
import { inWords } from "../base/names.js";
import { part, singlePane } from "../base/panes.js";
import { empty, notice } from "../base/widgets.js";
import { api } from "../data/api.js";
import { listEnd } from "../lists/cards.js";
import { standing, terms, whose } from "./figures.js";

/** @import { Budget } from "./figures.js" */

const PAGE_SIZE = 20;
const EVERY_MILLISECONDS = 10_000;
const INTRODUCTION =
  "An amount counts from the moment that an agent asks for it, and is given back if it is " +
  "rejected. The policies say what happens above a limit.";
const NONE = ["coins", "No budgets", "Each total in the policy file is shown here."];

/** @param {{name: string, uncounted?: number}} props */
function Total({ name, uncounted = 0 }) {
  const feed = usePages(
    (cursor) => api("GET", "/budgets", { query: { name, cursor, limit: PAGE_SIZE } }),
    name,
    EVERY_MILLISECONDS,
  );
  const budgets = /** @type {Budget[] | undefined} */ (feed.value?.items);
  const rows = budgets?.map((budget) => h("li.budget", null, standing(budget, whose(budget))));
  return part(
    inWords(name),
    h(
      "div.stack",
      null,
      freshness(feed),
      budgets &&
        h("p", null, budgets.length ? terms(budgets[0]) : "Nothing counts towards it now."),
      uncounted > 0 &&
        notice(
          "warn",
          `This leaves out ${count(uncounted, "approved request")}, whose amount could not be worked out.`,
        ),
      h("ul.card.divided", null, rows),
      listEnd(feed, null),
    ),
  );
}

export function BudgetsPage() {
  /** @type {() => Promise<{names: string[], uncounted: Record<string, number>}>} */
  const load = () => api("GET", "/budgets", { query: { limit: 1 } });
  const feed = useFeed(load, null, EVERY_MILLISECONDS);
  const { names, uncounted } = feed.value ?? {};
  return singlePane(
    "Budgets",
    null,
    h("p.muted", null, INTRODUCTION),
    freshness(feed),
    names?.map((name) => h(Total, { key: name, name, uncounted: uncounted?.[name] })),
    names?.length === 0 && empty(NONE),
  );
}
