// The budgets that one review counts towards, as they stand now.

import { h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { useFeed } from "../base/hooks.js";
import { inWords } from "../base/names.js";
import { isDots } from "../base/router.js";
import { section } from "../base/widgets.js";
import { reviewApi } from "../data/api.js";
import { standing, terms, whose } from "./figures.js";

/** @param {{id: string}} props */
function Budgets({ id }) {
  /** @type {() => Promise<import("./figures.js").Budget[]>} */
  const load = async () => (await reviewApi("GET", `/budgets/${encodeURIComponent(id)}`)).items;
  const feed = useFeed(load, id);
  if (!feed.error && !feed.value?.length) return null;
  const rows = feed.value?.map((budget) =>
    h(
      "li.budget",
      null,
      standing(budget, [inWords(budget.name), " · ", whose(budget)]),
      h("p.hint", null, terms(budget)),
    ),
  );
  return section(
    "Budgets now",
    h("div.stack", null, freshness(feed), h("ul.card.divided", null, rows)),
  );
}

/** @param {any} review */
export const budgetsOf = ({ totals, node_exec_id: id }) =>
  totals?.size > 0 && !isDots(id) && h(Budgets, { id });
