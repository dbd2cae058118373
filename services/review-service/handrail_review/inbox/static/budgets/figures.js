// One budget, in words and figures that need no knowledge of the policy file.

import { whom } from "../base/asked-by.js";
import { count, h } from "../base/dom.js";
import { inWords } from "../base/names.js";
import { dated } from "../base/time.js";
import { badge, fact } from "../base/widgets.js";
import { grouped } from "../payload/figures.js";
import { excerpt, visible } from "../payload/visible.js";

/**
 * @typedef {object} Budget Its amounts are decimals, as text.
 * @property {string} name
 * @property {string[] | null} per
 * @property {string[]} per_names
 * @property {string | null} unit
 * @property {string | null} limit
 * @property {string} spent
 * @property {string} reserved
 * @property {string | null} left
 * @property {number} uncounted
 * @property {string | null} unknown_until
 * @property {string | null} resets_at
 * @property {string | null} period
 * @property {string | null} tz
 * @property {number | null} window
 */

const CURRENCY = /^([A-Z]{3}|\p{Sc})$/u;
const NEARLY_USED_PERCENT = 80;
const SECONDS = Object.entries({ day: 86_400, hour: 3600, minute: 60, second: 1 });
/** @type {Record<string, string>} */
const OWNERS = { user_id: "user", node_id: "action", graph_id: "graph", graph_exec_id: "run" };

/** @param {string} decimal @param {Budget} budget */
function amount(decimal, { unit }) {
  const text = CURRENCY.test(unit ?? "") ? decimal.replace(/\.\d$/, "$&0") : decimal;
  return h("span", null, grouped(text, ""), unit && [" ", visible(unit)]);
}

/** Scales decimals alike, for arithmetic that floats would round. @param {string[]} decimals */
function wholeNumbers(decimals) {
  const parts = decimals.map((decimal) => `${decimal}.`.split("."));
  const places = Math.max(...parts.map(([, fraction]) => fraction.length));
  const scaled = parts.map(([whole, fraction]) => BigInt(whole + fraction.padEnd(places, "0")));
  return { scaled, places };
}

/** @param {string[]} decimals None is negative. */
function sum(...decimals) {
  const { scaled, places } = wholeNumbers(decimals);
  const digits = String(scaled.reduce((a, b) => a + b)).padStart(places + 1, "0");
  return places ? `${digits.slice(0, -places)}.${digits.slice(-places)}` : digits;
}

/** `facts.customer` reads "customer". @param {string} expression */
const owner = (expression) =>
  OWNERS[expression] ?? expression.replace(/^(data|facts)\./, "").replaceAll("_", " ");

/** @param {Budget} budget */
function span({ period, tz, window }) {
  if (period) return `each calendar ${period} (${(tz ?? "UTC").replaceAll("_", " ")})`;
  const seconds = Number(window);
  const [unit, size] = SECONDS.find(([, size]) => seconds % size === 0) ?? ["second", 1];
  return `in any ${seconds === size ? unit : count(seconds / size, unit)}`;
}

/** Such as "At most 2,000 EUR each calendar day (UTC), for each agent." @param {Budget} budget */
export const terms = (budget) => [
  budget.limit === null
    ? "No limit. Counted "
    : ["At most ", h("b", null, amount(budget.limit, budget)), " "],
  span(budget),
  budget.per_names.length > 0 && [
    ", for each ",
    visible(budget.per_names.map(owner).join(" and ")),
  ],
  ".",
  budget.resets_at && [" It starts again on ", dated(budget.resets_at), "."],
];

/** @param {Budget} budget */
export function whose({ per, per_names: names }) {
  if (!names.length) return "Everyone together";
  if (!per) return "Erased, or not recorded";
  return per.map((value, index) => [
    index > 0 && " · ",
    visible(inWords(owner(names[index]))),
    ": ",
    names[index] === "user_id" ? whom(value) : value ? excerpt(value, 120) : "none",
  ]);
}

/** @param {Budget} budget */
export const isOver = ({ left }) => Number(left) < 0;

/** @param {Budget} budget @param {string} total */
function state(budget, total) {
  if (budget.left === null) return null;
  if (isOver(budget)) return badge("bad", "warning", "Over the limit");
  if (Number(budget.left) === 0) return badge("warn", "warning", "Used up");
  const [used, limit] = wholeNumbers([total, String(budget.limit)]).scaled;
  const percent = (100n * used) / limit;
  return badge(percent < NEARLY_USED_PERCENT ? "neutral" : "warn", null, `${percent}% used`);
}

/** The figures beside it say the same. @param {Budget} budget */
function bar({ spent, reserved, limit }) {
  const whole = Math.max(Number(limit), Number(spent) + Number(reserved)) || 1;
  const width = (/** @type {string | null} */ part) => `${(100 * Number(part)) / whole}%`;
  return h(
    "svg.budget-bar",
    { "aria-hidden": "true" },
    h("rect.reserved", { x: width(spent), width: width(reserved), height: "100%" }),
    h("rect.spent", { width: width(spent), height: "100%" }),
    Number(limit) < whole && h("rect.limit", { x: width(limit), width: 3, height: "100%" }),
  );
}

export const WHILE_UNKNOWN = "requests may be sent for review or denied, however small they are.";

/** @param {Budget} budget @param {string} until @param {unknown} title */
const unknown = (budget, until, title) => [
  h("p.line.wrapping", null, h("b", null, title), badge("warn", "warning", "Total unknown")),
  h(
    "dl.facts",
    null,
    fact("Spent", h("span", null, "At least ", amount(budget.spent, budget))),
    fact("Waiting", amount(budget.reserved, budget)),
    fact("Total now", "Unknown"),
    budget.limit !== null && fact("Left", "Unknown"),
  ),
  h("p", null, `The amount of ${count(budget.uncounted, "approved request")} is not a number, `, [
    "so this total is unknown until ",
    dated(until),
    ". Until then, ",
    WHILE_UNKNOWN,
  ]),
];

/** @param {Budget} budget @param {unknown} title */
export function standing(budget, title) {
  if (budget.unknown_until) return unknown(budget, budget.unknown_until, title);
  const { spent, reserved, limit, left } = budget;
  const total = sum(spent, reserved);
  return [
    h("p.line.wrapping", null, h("b", null, title), state(budget, total)),
    limit !== null && bar(budget),
    h(
      "dl.facts",
      null,
      fact("Spent", amount(spent, budget)),
      fact("Waiting", amount(reserved, budget)),
      fact("Total now", amount(total, budget)),
      left !== null &&
        fact(isOver(budget) ? "Over by" : "Left", amount(left.replace("-", ""), budget)),
    ),
  ];
}
