// What the charts are drawn with. Places are percentages, so text keeps its size at any width.

import { dayInWords, daysBetween, later } from "../base/days.js";
import { h } from "../base/dom.js";

/** @typedef {{from: string, days: number}} Span */

const MOST_DAY_LABELS = 4;
const DAYS_WITHOUT_YEAR = 300;

/** A share of the plot's width, or of its height. @param {number} share */
export const across = (share) => `${(share * 100).toFixed(3)}%`;
export const up = (/** @type {number} */ share) => across(1 - share);

/** The middle of a day, as a share of the width. @param {Span} span @param {string} day */
export const placeOf = (span, day) => (daysBetween(span.from, day) + 0.5) / span.days;

/** @param {Span} span */
function dayLabels(span) {
  const withYear = span.days > DAYS_WITHOUT_YEAR;
  const labels = Math.min(withYear ? 2 : MOST_DAY_LABELS, span.days);
  return Array.from({ length: labels }, (_, index) => {
    const day = later(span.from, Math.round((index * (span.days - 1)) / (labels - 1 || 1)));
    const place = placeOf(span, day);
    const anchor = place < 0.05 ? "start" : place > 0.95 ? "end" : "middle";
    const x = across({ start: 0, middle: place, end: 1 }[anchor]);
    return h(
      "text",
      { x, y: "100%", dy: "1.5em", "text-anchor": anchor },
      dayInWords(day, withYear),
    );
  });
}

/**
 * @param {object} chart
 * @param {string} chart.description For those who cannot see it.
 * @param {Span} chart.span
 * @param {{share: number, words: string}[]} chart.ticks
 * @param {unknown[]} chart.marks
 */
export function plot({ description, span, ticks, marks }) {
  const grid = ticks.flatMap(({ share, words }) => [
    h("line.rule", { x1: 0, x2: "100%", y1: up(share), y2: up(share) }),
    h("text", { x: -8, y: up(share), dy: "0.35em", "text-anchor": "end" }, words),
  ]);
  const attributes = { role: "img", "aria-label": description };
  return h("div.plot", null, h("svg", attributes, grid, dayLabels(span), marks));
}

/** @param {{words: string, sample: unknown[]}[]} entries */
export const legend = (entries) =>
  h(
    "ul.legend",
    null,
    entries.map(({ words, sample }) =>
      h("li.line", null, h("svg", { "aria-hidden": "true" }, ...sample), words),
    ),
  );

/** The fills that tell endings apart with no colour. The page holds them once. */
export function textures() {
  /** @param {string} name @param {unknown} mark */
  const pattern = (name, mark) =>
    h(
      "pattern",
      {
        id: `texture-${name}`,
        class: name,
        width: 4,
        height: 4,
        patternUnits: "userSpaceOnUse",
        patternTransform: "rotate(45)",
      },
      mark,
    );
  return h(
    "svg.textures",
    { "aria-hidden": "true" },
    pattern("rejected", h("rect", { width: 2.2, height: 4 })),
    pattern("lapsed", h("circle", { cx: 2, cy: 2, r: 1 })),
  );
}
