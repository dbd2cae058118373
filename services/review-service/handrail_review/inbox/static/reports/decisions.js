// The report on reviews: how they ended and how long they waited, over time and by group.

import { switcher } from "../base/controls.js";
import { dayInWords, daysBetween, daysInWords, later, today } from "../base/days.js";
import { figure, h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { useFeed, usePages } from "../base/hooks.js";
import { part } from "../base/panes.js";
import { place, setFilters } from "../base/router.js";
import { empty } from "../base/widgets.js";
import {
  chosenQuery,
  csvDownload,
  endsBeforeItBegins,
  FACETS,
  FilterFields,
  groupName,
} from "../history/filters.js";
import { listEnd } from "../lists/cards.js";
import { daysPerBar, decisionsChart, endingsLegend, shareBar, waitsChart } from "./charts.js";
import { duration, percent, statsByDay, statsPage, TIME_ZONE } from "./numbers.js";
import { textures } from "./plot.js";
import { COUNTS, EDITED, figureLink, table, WAITED, WAITS } from "./table.js";

/**
 * @import { Day } from "./charts.js"
 * @import { Filters } from "../base/router.js"
 * @import { Group } from "./numbers.js"
 */

const EVERY_MILLISECONDS = 20_000;
const GROUPS_AT_ONCE = 25;
const MOST_EMPTY_DAYS = 31;
const USUAL_PERIOD = "30";

/** The days to draw: those asked for, but not first months in which nothing happened. @param {Day[]} days @param {Filters} query */
function spanOf(days, { since, until }) {
  const [first = today(), last = first] = [days[0]?.key, days.at(-1)?.key];
  const from = since && daysBetween(since, first) <= MOST_EMPTY_DAYS ? since : first;
  const end = until && until < today() ? until : today();
  return { from, days: Math.max(daysBetween(from, end), daysBetween(from, last)) + 1 };
}

/** @param {Group} total @param {Filters} query */
function headline(total, query) {
  const ended = total.count - total.waiting;
  const { waiting, p95_wait: slow } = total;
  /** @param {string} name @param {string} value @param {Filters} filters @param {unknown} note */
  const tile = (name, value, filters, note) =>
    h(
      "div.card.padded",
      null,
      h("dt", null, name),
      h("dd", null, h("b", null, figureLink(value, query, filters)), h("span.hint", null, note)),
    );
  return h(
    "dl.headline",
    null,
    tile(
      "Reviews",
      figure(total.count),
      {},
      waiting > 0 && figureLink(`${figure(waiting)} still waiting`, query, { status: "WAITING" }),
    ),
    tile(
      "Approved",
      percent(ended ? total.approved / ended : null),
      { status: "APPROVED" },
      "of those that ended",
    ),
    tile("Edited", percent(total.edited_share), EDITED, "of those people decided"),
    tile(
      "Median wait",
      duration(total.median_wait),
      WAITED,
      slow !== null && figureLink(`95% within ${duration(slow)}`, query, WAITED),
    ),
  );
}

/** @param {Day[]} days @param {Filters} query */
function overTime(days, query) {
  const span = spanOf(days, query);
  const [size, timed] = [daysPerBar(span), days.filter((day) => day.median_wait !== null)];
  const period = daysInWords(span.from, later(span.from, span.days - 1));

  /** @param {string} title @param {import("./table.js").Column[]} columns @param {Day[]} groups @param {unknown} drawing @param {string} caption */
  function chart(title, columns, groups, drawing, caption) {
    const figures = table({
      label: `${title}, as a table`,
      heading: "Day",
      columns,
      groups,
      nameOf: (day) => dayInWords(day.key),
      filtersOf: (day) => ({ ...query, since: day.key, until: day.key }),
    });
    return part(
      title,
      h(
        "div.stack",
        null,
        h("div.card.chart", null, drawing, h("p.hint", null, caption)),
        groups.length > 0 &&
          h("details.fold", null, h("summary", null, "Show as a table"), figures),
      ),
    );
  }

  return h(
    "div.charts",
    null,
    chart(
      "Decisions over time",
      COUNTS,
      days,
      decisionsChart(days, span, query),
      `${period}, by the day of the request (${TIME_ZONE}).${size > 1 ? ` A bar is ${size} days.` : ""}`,
    ),
    chart(
      "Waiting times",
      WAITS,
      timed,
      timed.length > 0 && waitsChart(timed, span),
      timed.length
        ? "Until decided or expired, on a logarithmic scale."
        : "People have decided none of these reviews, and none has expired.",
    ),
  );
}

/** @param {{query: Filters}} props */
function ByGroup({ query }) {
  const { by, filter, words, none } =
    FACETS.find((each) => each.by === place().filters.by) ?? FACETS[0];
  const feed = usePages(
    (cursor) => statsPage(by, query, { cursor, limit: GROUPS_AT_ONCE }),
    [by, query],
    EVERY_MILLISECONDS,
  );
  /** @type {Group[]} */
  const groups = feed.value?.items ?? [];
  const most = Math.max(...groups.map((group) => group.count));
  const isByVoter = by === "reviewer";
  // The report's own reviewer and vote must hold as well as the row's.
  const own = isByVoter && (query.decided_by || query.vote) ? "voter" : filter;

  const figures = groups.length > 0 && [
    table({
      label: "Reviews by group",
      heading: words,
      columns: [...COUNTS, ...WAITS],
      groups,
      nameOf: (group) => [
        group.key === null ? h("span.muted", null, none) : h("bdi", null, groupName(by, group)),
        shareBar(group, most),
      ],
      filtersOf: ({ key }) => ({
        ...query,
        ...(key === null ? { [`has_${filter}`]: "false" } : { [own]: key }),
      }),
    }),
    h(
      "div",
      null,
      endingsLegend(),
      isByVoter && h("p.hint", null, "A review counts under each of its voters, by how it ended."),
    ),
  ];
  const end = listEnd(feed, ["search", "Nobody has voted", "None of these reviews has a vote."]);
  const options = Object.fromEntries(FACETS.map((facet) => [facet.by, facet.words]));
  return part(
    "By group",
    h("div.stack.groups", null, freshness(feed), figures, end),
    switcher("Group by", options, by, (by) => setFilters({ by })),
  );
}

/** @param {Filters} query */
async function readReport(query) {
  if (endsBeforeItBegins(query)) throw new Error("The period ends before it begins.");
  return statsByDay(query);
}

export function DecisionsView() {
  const { filters } = place();
  const query = chosenQuery(filters, USUAL_PERIOD);
  const feed = useFeed(() => readReport(query), query, EVERY_MILLISECONDS);
  const { total, days } = feed.value ?? {};
  const report = total?.count
    ? h(
        "div.report",
        null,
        headline(total, query),
        overTime(/** @type {Day[]} */ (days), query),
        h(ByGroup, { query }),
      )
    : total && !feed.error && empty(["chart", "No reviews", "No review fits these filters."]);
  return [
    h(
      "div.report-top",
      null,
      h(FilterFields, { filters, usualPeriod: USUAL_PERIOD }),
      csvDownload(query),
    ),
    h("div.stack", null, freshness(feed), report, textures()),
  ];
}
