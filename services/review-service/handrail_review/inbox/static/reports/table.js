// The figures of some groups of reviews, as a table.

import { h } from "../base/dom.js";
import { duration, ENDINGS, figure, percent } from "./numbers.js";

/**
 * @import { Group } from "./numbers.js"
 * @typedef {{words: string, cell: (group: Group) => string}} Column
 */

/** @type {Column[]} */
export const COUNTS = [
  { words: "Reviews", cell: (group) => figure(group.count) },
  ...ENDINGS.map(({ words, of }) => ({
    words,
    cell: (/** @type {Group} */ group) => figure(of(group)),
  })),
  { words: "Edited", cell: (group) => percent(group.edited_share) },
];

/** @type {Column[]} */
export const WAITS = [
  { words: "Median wait", cell: (group) => duration(group.median_wait) },
  { words: "95th percentile", cell: (group) => duration(group.p95_wait) },
];

/** On a phone a table scrolls sideways within this, which outlasts it and so keeps the focus. */
export const tableFrame = (/** @type {string} */ label) =>
  h("div.card.table-frame", { tabindex: 0, role: "group", "aria-label": label });

/**
 * @template {Group} G
 * @param {string} heading The first column's.
 * @param {(group: G) => unknown} nameOf
 * @param {Column[]} columns
 * @param {G[]} groups
 */
export function table(heading, nameOf, columns, groups) {
  const headings = [heading, ...columns.map(({ words }) => words)];
  const head = headings.map((words) => h("th", { scope: "col" }, words));
  const rows = groups.map((group) =>
    h(
      "tr",
      null,
      h("th", { scope: "row" }, nameOf(group)),
      columns.map(({ cell }) => h("td", null, cell(group))),
    ),
  );
  return h("table.figures", null, h("thead", null, h("tr", null, head)), h("tbody", null, rows));
}
