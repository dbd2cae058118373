// The figures of some groups of reviews, as a table. Each leads to the reviews that it counts.

import { figure, h } from "../base/dom.js";
import { link } from "../base/router.js";
import { duration, ENDINGS, NOTHING, percent, reviewsPath } from "./numbers.js";

/**
 * @import { Filters } from "../base/router.js"
 * @import { Group } from "./numbers.js"
 * @typedef {{words: string, filters: Filters, cell: (group: Group) => string}} Column
 */

export const EDITED = { edited: "true" };
export const WAITED = { waited: "true" };

/** @type {Column[]} */
export const COUNTS = [
  { words: "Reviews", filters: {}, cell: (group) => figure(group.count) },
  ...ENDINGS.map(({ words, filters, of }) => ({
    words,
    filters,
    cell: (/** @type {Group} */ group) => figure(of(group)),
  })),
  { words: "Edited", filters: EDITED, cell: (group) => percent(group.edited_share) },
];

/** @type {Column[]} */
export const WAITS = [
  { words: "Median wait", filters: WAITED, cell: (group) => duration(group.median_wait) },
  { words: "95th percentile", filters: WAITED, cell: (group) => duration(group.p95_wait) },
];

/** A figure that counts nothing leads nowhere. @param {string} text @param {Filters[]} filters */
export const figureLink = (text, ...filters) =>
  ["0", "0%", NOTHING].includes(text) ? text : link("a.figure", reviewsPath(...filters), {}, text);

/**
 * On a phone it scrolls sideways.
 * @template {Group} G
 * @param {object} table
 * @param {string} table.label
 * @param {string} table.heading The first column's.
 * @param {Column[]} table.columns
 * @param {G[]} table.groups
 * @param {(group: G) => unknown} table.nameOf
 * @param {(group: G) => Filters} table.filtersOf
 */
export function table({ label, heading, columns, groups, nameOf, filtersOf }) {
  const head = [heading, ...columns.map(({ words }) => words)].map((words) =>
    h("th", { scope: "col" }, words),
  );
  const rows = groups.map((group) =>
    h(
      "tr",
      { key: group.key },
      h("th", { scope: "row" }, nameOf(group)),
      columns.map(({ cell, filters }) =>
        h("td", null, figureLink(cell(group), filtersOf(group), filters)),
      ),
    ),
  );
  return h(
    "div.card.table-frame",
    { tabindex: 0, role: "group", "aria-label": label },
    h("table.figures", null, h("thead", null, h("tr", null, head)), h("tbody", null, rows)),
  );
}
