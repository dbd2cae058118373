// Decisions over time, and how long reviews waited.

import { dayInWords, daysBetween, daysInWords, later } from "../base/days.js";
import { count, figure, h } from "../base/dom.js";
import { go } from "../base/router.js";
import { duration, ENDINGS, reviewsPath } from "./numbers.js";
import { across, legend, placeOf, plot, up } from "./plot.js";

/**
 * @import { Filters } from "../base/router.js"
 * @import { Group } from "./numbers.js"
 * @import { Span } from "./plot.js"
 * @typedef {Group & {key: string}} Day
 */

const MOST_BARS = 62;
const BAR_SHARE = 0.7;
const MOST_INTERVALS = 4;
const WAIT_TICKS = [1, 10, 60, 600, 3600, 6 * 3600, 86_400, 7 * 86_400, 60 * 86_400];
const WAITS = /** @type {const} */ ([
  { field: "median_wait", words: "Median" },
  { field: "p95_wait", words: "95th percentile" },
]);

/** @param {number[]} numbers */
const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

/** One, or whole weeks. @param {Span} span */
export const daysPerBar = ({ days }) =>
  days <= MOST_BARS ? 1 : 7 * Math.ceil(days / 7 / MOST_BARS);

/** Round counts from zero to at least `most`. @param {number} most */
function countTicks(most) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(most / MOST_INTERVALS)));
  const step = power * ([1, 2, 5].find((each) => each * power * MOST_INTERVALS >= most) ?? 10);
  return Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
}

/** @param {string} name @param {import("../base/dom.js").Properties} place */
const block = (name, place) => h("rect", { class: `ending ${name}`, ...place });

/** A group's endings side by side, as long as its share of `most`. @param {Group} group @param {number} most */
export function shareBar(group, most) {
  let left = 0;
  const blocks = ENDINGS.filter(({ of }) => of(group)).map(({ name, of }) => {
    const x = across(left / most);
    left += of(group);
    return block(name, { x, width: across(of(group) / most), height: "100%" });
  });
  return h("svg", { class: "share", "aria-hidden": "true" }, ...blocks);
}

export const endingsLegend = () =>
  legend(
    ENDINGS.map(({ name, words }) => ({
      words,
      sample: [block(name, { x: 4, width: 12, height: 12 })],
    })),
  );

/** A click on a part of a bar leads to its reviews, as the table's figures do. @param {Day[]} days @param {Span} span @param {Filters} query */
export function decisionsChart(days, span, query) {
  const size = daysPerBar(span);
  const bars = Map.groupBy(
    days,
    ({ key }) => size * Math.floor(daysBetween(span.from, key) / size),
  );
  const highest = Math.max(...[...bars.values()].map((bar) => sum(bar.map((day) => day.count))));
  const ticks = countTicks(highest);
  const top = Math.max(...ticks);

  const marks = [...bars].map(([start, bar]) => {
    const length = Math.min(size, span.days - start);
    const x = across((start + (length * (1 - BAR_SHARE)) / 2) / span.days);
    const width = across((length * BAR_SHARE) / span.days);
    const parts = ENDINGS.map((ending) => ({ ...ending, number: sum(bar.map(ending.of)) }));
    const present = parts.filter(({ number }) => number);
    let below = 0;
    const [since, until] = [start, start + length - 1].map((day) => later(span.from, day));
    const blocks = present.map(({ name, number, filters }) => {
      below += number;
      const onclick = () => go(reviewsPath(query, { since, until }, filters));
      return block(name, { x, width, y: up(below / top), height: across(number / top), onclick });
    });
    const when = daysInWords(since, until);
    const lines = present.map(({ words, number }) => `${words}: ${figure(number)}`);
    return h("g", {}, h("title", {}, [when, ...lines].join("\n")), ...blocks);
  });
  return [
    plot({
      description: `Reviews over time. The highest bar has ${count(highest, "review")}. A table follows.`,
      span,
      ticks: ticks.map((tick) => ({ share: tick / top, words: figure(tick) })),
      marks,
    }),
    endingsLegend(),
  ];
}

/** Waits run from seconds to days, so the scale is logarithmic. @param {number[]} waits */
function waitScale(waits) {
  const [least, most] = [Math.max(1, Math.min(...waits)), Math.max(...waits)];
  const ticks = WAIT_TICKS.filter(
    (_, index) =>
      (WAIT_TICKS[index + 1] ?? Infinity) > least &&
      (WAIT_TICKS[index - 1] ?? 0) <= Math.max(1, most),
  );
  const bottom = Math.min(...ticks);
  const range = Math.log(Math.max(...ticks, most, 2 * bottom) / bottom);
  const shareOf = (/** @type {number} */ wait) => Math.max(0, Math.log(wait / bottom) / range);
  return { shareOf, ticks: ticks.map((tick) => ({ share: shareOf(tick), words: duration(tick) })) };
}

/** @param {Day[]} days Those on which some review has a wait. @param {Span} span */
export function waitsChart(days, span) {
  const waits = days.flatMap((day) => WAITS.map(({ field }) => day[field] ?? 0));
  const { shareOf, ticks } = waitScale(waits);
  const r = span.days > MOST_BARS ? 1.5 : 3;

  const marks = WAITS.map(({ field, words }) => {
    /** @param {Day} day */
    const at = (day) => ({ cx: across(placeOf(span, day.key)), cy: up(shareOf(day[field] ?? 0)) });
    // A day with no reviews is a gap, which no line crosses.
    const lines = days.flatMap((day, index) => {
      const next = days[index + 1];
      if (next?.key !== later(day.key, 1)) return [];
      const [from, to] = [at(day), at(next)];
      return h("line", { x1: from.cx, y1: from.cy, x2: to.cx, y2: to.cy });
    });
    const dots = days.map((day) => {
      const title = h("title", {}, `${dayInWords(day.key)}\n${words}: ${duration(day[field])}`);
      return h("circle", { ...at(day), r }, title);
    });
    return h("g", { class: field }, ...lines, ...dots);
  });
  const sample = () => [
    h("line", { x1: -2, x2: 20, y1: 6, y2: 6 }),
    h("circle", { cx: 9, cy: 6, r: 3 }),
  ];
  const longest = duration(Math.max(...waits));
  return [
    plot({
      description: `Waiting times by day. The highest point is ${longest}. A table follows.`,
      span,
      ticks,
      // Where the two meet, the median is on top.
      marks: marks.toReversed(),
    }),
    legend(
      WAITS.map(({ field, words }) => ({
        words,
        sample: [h("g", { class: field }, ...sample())],
      })),
    ),
  ];
}
