// Which reviews a report is about. The choice is kept in the address.

import { fill, h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { inWords } from "../base/names.js";
import { addressQuery, setAddressQuery } from "../base/router.js";
import { labelled } from "../base/widgets.js";
import { Feed } from "../data/feed.js";
import { spelledOut } from "../payload/visible.js";
import { isDay, later, today } from "./days.js";
import { statsPage } from "./numbers.js";

/**
 * @import { Group, Query } from "./numbers.js"
 * @typedef {Pick<Group, "key" | "name">} Named
 */

const PERIODS = new Map([
  ["7", "Last 7 days"],
  ["30", "Last 30 days"],
  ["90", "Last 90 days"],
  ["365", "Last 365 days"],
  ["dates", "Other dates"],
]);
const USUAL_PERIOD = "30";
const MOST_CHOICES = 1000;
const CHOICES_EVERY_MILLISECONDS = 300_000;

/** What reviews can be grouped by, and filtered by. */
export const FACETS = /** @type {const} */ ([
  { by: "policy", filter: "policy", words: "Policy", none: "No policy" },
  { by: "agent", filter: "agent", words: "Agent", none: "No agent" },
  { by: "node_id", filter: "node_id", words: "Tool", none: "No tool" },
  { by: "reviewer", filter: "decided_by", words: "Reviewer", none: "Nobody" },
]);

/** @param {string} by @param {Named} group */
export function nameOf(by, { key, name }) {
  const id = spelledOut(by === "node_id" ? inWords(key ?? "") : (key ?? ""));
  return name && name !== key ? `${spelledOut(name)} (${id})` : id;
}

/** @param {Query} address */
function periodFields(address) {
  const hasDates = isDay(address.since) || isDay(address.until);
  const chosen = hasDates ? "dates" : PERIODS.has(address.days ?? "") ? address.days : USUAL_PERIOD;
  const options = [...PERIODS].map(([value, words]) =>
    h("option", { value, selected: value === chosen }, words),
  );
  const select = h("select", { onchange: offerDates }, options);
  const [since, until] = [address.since, address.until].map((day) =>
    h("input", { type: "date", max: "9999-12-31", value: isDay(day) ? day : "" }),
  );
  const dates = [labelled("From", since), labelled("To", until)];
  const isFixed = () => select.value === "dates";
  const firstDay = () => later(today(), 1 - Number(select.value));

  function offerDates() {
    for (const each of dates) each.hidden = !isFixed();
    // Other dates begin as the period that was last shown.
    if (!isFixed()) [since.value, until.value] = [firstDay(), today()];
  }
  offerDates();

  /** @returns {Query} */
  const query = () =>
    isFixed() ? { since: since.value, until: until.value } : { since: firstDay() };
  return {
    element: [labelled("Period", select), dates],
    query,
    address: () => ({
      days: select.value !== USUAL_PERIOD && select.value,
      ...(isFixed() && query()),
    }),
  };
}

/** @param {typeof FACETS[number]} facet @param {string} [chosen] */
function facetField({ by, filter, words }, chosen = "") {
  const select = h("select");

  /** The chosen one stays, even if no review of this period has it. @param {Named[]} groups */
  function offer(groups, value = select.value) {
    const names = new Map(
      [{ key: value, name: null }, ...groups].map((g) => [g.key, nameOf(by, g)]),
    );
    const sorted = [...names].filter(([key]) => key).sort(([, a], [, b]) => a.localeCompare(b));
    fill(
      select,
      [["", "All"], ...sorted].map(([value, name]) => h("option", { value }, name)),
    );
    select.value = value;
  }
  offer([], chosen);
  return { by, filter, select, offer, element: labelled(words, select) };
}

/**
 * @param {() => unknown} changed
 * @param {AbortSignal} signal
 */
export function reportFilters(changed, signal) {
  const address = addressQuery();
  const period = periodFields(address);
  const facets = FACETS.map((facet) => facetField(facet, address[facet.filter]));
  const picked = () => Object.fromEntries(facets.map((each) => [each.filter, each.select.value]));

  async function readChoices() {
    /** @type {Named[][]} */
    const choices = [];
    // One after another, to leave the caller's other turn to the report itself.
    for (const { by } of facets) {
      const { items } = await statsPage(by, period.query(), { limit: MOST_CHOICES });
      choices.push(items.map((/** @type {Named} */ { key, name }) => ({ key, name })));
    }
    return choices;
  }
  const choices = new Feed(readChoices, { signal, every: CHOICES_EVERY_MILLISECONDS });
  const problem = h("div", { hidden: true }, freshness(choices));
  choices.addEventListener("change", () => {
    for (const [index, facet] of facets.entries()) facet.offer(choices.value?.[index] ?? []);
    problem.hidden = !choices.error;
  });

  const keepInAddress = () =>
    setAddressQuery({ by: addressQuery().by, ...period.address(), ...picked() });

  /** @param {Event} event */
  function onchange({ target }) {
    keepInAddress();
    changed();
    if (!facets.some(({ select }) => select === target)) choices.refresh();
  }
  keepInAddress();

  const fields = [period.element, facets.map((facet) => facet.element)];
  const group = h("div.filters", { role: "group", "aria-label": "Filters", onchange }, fields);
  return {
    element: group,
    /** Says so if the lists to choose from could not be read. */
    problem,
    /** @returns {Query} */
    query: () => ({ ...period.query(), ...picked() }),
  };
}
