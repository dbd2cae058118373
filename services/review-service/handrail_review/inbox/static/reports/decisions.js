// The report on reviews: how they ended and how long they waited, over time and by group.

import { fill, h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { addressQuery, setAddressQuery } from "../base/router.js";
import { empty, switcher } from "../base/widgets.js";
import { Feed, PagedFeed } from "../data/feed.js";
import { listEnd } from "../pages/cards.js";
import { part } from "../pages/parts.js";
import { daysPerBar, decisionsChart, endingsLegend, shareBar, waitsChart } from "./charts.js";
import { dayInWords, daysBetween, daysInWords, later, today } from "./days.js";
import { csvDownload } from "./download.js";
import { FACETS, nameOf, reportFilters } from "./filters.js";
import { duration, figure, percent, statsByDay, statsPage, TIME_ZONE } from "./numbers.js";
import { textures } from "./plot.js";
import { COUNTS, table, tableFrame, WAITS } from "./table.js";

/**
 * @import { Day } from "./charts.js"
 * @import { Group, Query } from "./numbers.js"
 */

const EVERY_MILLISECONDS = 20_000;
const GROUPS_AT_ONCE = 25;
const MOST_EMPTY_DAYS = 31;

/** The days to draw: those asked for, but not first months in which nothing happened. @param {Day[]} days @param {Query} query */
function spanOf(days, { since, until }) {
  const [first = today(), last = first] = [days[0]?.key, days.at(-1)?.key];
  const from = since && daysBetween(since, first) <= MOST_EMPTY_DAYS ? since : first;
  const end = until && until < today() ? until : today();
  return { from, days: Math.max(daysBetween(from, end), daysBetween(from, last)) + 1 };
}

/** @param {Group} total */
function headline(total) {
  const ended = total.count - total.waiting;
  const figures = [
    ["Reviews", figure(total.count)],
    ["Approved", percent(ended ? total.approved / ended : null), "of those that ended"],
    ["Edited", percent(total.edited_share), "of those people decided"],
    ["Median wait", duration(total.median_wait)],
  ];
  if (total.waiting) figures[0]?.push(`${figure(total.waiting)} still waiting`);
  if (total.p95_wait !== null) figures[3]?.push(`95% within ${duration(total.p95_wait)}`);
  return figures.map(([name, value, note]) =>
    h(
      "div.card.padded",
      null,
      h("dt", null, name),
      h("dd", null, h("b", null, value), h("span.hint", null, note)),
    ),
  );
}

/** @param {string} title @param {import("./table.js").Column[]} columns */
function chartWithTable(title, columns) {
  const [chart, frame] = [h("div.card.chart"), tableFrame(`${title}, as a table`)];
  const fold = h("details.fold", null, h("summary", null, "Show as a table"), frame);
  return {
    element: part(title, h("div.stack", null, chart, fold)),
    /** @param {Day[]} days @param {unknown} drawing @param {string} caption */
    show(days, drawing, caption) {
      fill(chart, drawing, h("p.hint", null, caption));
      fill(
        frame,
        table("Day", (day) => dayInWords(day.key), columns, days),
      );
      fold.hidden = !days.length;
    },
  };
}

function overTime() {
  const figures = h("dl.headline");
  const decisions = chartWithTable("Decisions over time", COUNTS);
  const waits = chartWithTable("Waiting times", WAITS);

  /** @param {Group} total @param {Day[]} days @param {Query} query */
  function show(total, days, query) {
    const span = spanOf(days, query);
    const [size, timed] = [daysPerBar(span), days.filter((day) => day.median_wait !== null)];
    const period = daysInWords(span.from, later(span.from, span.days - 1));
    fill(figures, headline(total));
    decisions.show(
      days,
      decisionsChart(days, span),
      `${period}, by the day of the request (${TIME_ZONE}).${size > 1 ? ` A bar is ${size} days.` : ""}`,
    );
    waits.show(
      timed,
      timed.length > 0 && waitsChart(timed, span),
      timed.length
        ? "Until decided or expired, on a logarithmic scale."
        : "People have decided none of these reviews, and none has expired.",
    );
  }
  return { element: [figures, h("div.charts", null, decisions.element, waits.element)], show };
}

/** @param {() => Query} filters @param {AbortSignal} signal */
function byGroup(filters, signal) {
  const facetOf = (/** @type {string} */ by) => FACETS.find((each) => each.by === by) ?? FACETS[0];
  let facet = facetOf(addressQuery().by);
  /** @type {import("../data/feed.js").FetchPage<Group>} */
  const fetchPage = (cursor) => statsPage(facet.by, filters(), { cursor, limit: GROUPS_AT_ONCE });
  const feed = new PagedFeed(fetchPage, { signal, every: EVERY_MILLISECONDS });
  const [frame, key] = [tableFrame("Reviews by group"), h("div")];

  feed.addEventListener("change", () => {
    const groups = feed.value?.items ?? [];
    const most = Math.max(...groups.map((group) => group.count));
    /** @param {Group} group */
    const name = (group) => [
      group.key === null
        ? h("span.muted", null, facet.none)
        : h("bdi", null, nameOf(facet.by, group)),
      shareBar(group, most),
    ];
    const isByVoter = facet.by === "reviewer";
    const note =
      isByVoter && h("p.hint", null, "A review counts under each of its voters, by how it ended.");
    fill(frame, groups.length > 0 && table(facet.words, name, [...COUNTS, ...WAITS], groups));
    fill(key, groups.length > 0 && [endingsLegend(), note]);
  });

  /** @param {string} by */
  function choose(by) {
    facet = facetOf(by);
    setAddressQuery({ ...addressQuery(), by });
    feed.search(fetchPage);
  }
  const options = Object.fromEntries(FACETS.map(({ by, words }) => [by, words]));
  const nothing = () => ["search", "Nobody has voted", "None of these reviews has a vote."];
  const content = h("div.stack.groups", null, freshness(feed), frame, key, listEnd(feed, nothing));
  return {
    element: part("By group", content, switcher("Group by", options, facet.by, choose)),
    reload: () => feed.search(fetchPage),
  };
}

/** @param {AbortSignal} signal */
export function decisionsReport(signal) {
  const filters = reportFilters(() => [feed.ask(load), groups.reload()], signal);
  async function load() {
    const query = filters.query();
    if (query.since && query.until && query.since > query.until)
      throw new Error("The period ends before it begins.");
    return { query, ...(await statsByDay(query)) };
  }
  const feed = new Feed(load, { signal, every: EVERY_MILLISECONDS });
  const [charts, groups, csv] = [
    overTime(),
    byGroup(filters.query, signal),
    csvDownload(filters.query),
  ];
  const report = h("div.report", { hidden: true }, filters.problem, charts.element, groups.element);
  const nothing = h("div");

  feed.addEventListener("change", () => {
    const { total, days, query } = feed.value ?? {};
    const isEmpty = !feed.error && total?.count === 0;
    fill(nothing, isEmpty && empty("chart", "No reviews", "No review fits these filters."));
    report.hidden = !total?.count;
    if (total?.count && query) charts.show(total, /** @type {Day[]} */ (days), query);
  });
  const top = h("div.report-top", null, filters.element, csv.control);
  return [top, csv.problem, h("div.stack", null, freshness(feed), nothing, report, textures())];
}
