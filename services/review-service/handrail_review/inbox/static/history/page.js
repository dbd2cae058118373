// Every review that the user may see, searched by the review service.

import { addressSearch, switcher } from "../base/controls.js";
import { h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { useAfterTyping, useChanges, usePages } from "../base/hooks.js";
import { icon } from "../base/icons.js";
import { place, setFilters } from "../base/router.js";
import { button, Fold } from "../base/widgets.js";
import { reviews } from "../data/reviews.js";
import { listEnd } from "../lists/cards.js";
import { Split } from "../lists/split.js";
import { spelledOut } from "../payload/visible.js";
import { TIME_ZONE } from "../reports/numbers.js";
import { PAST_REVIEWS } from "../review/rows.js";
import {
  chosenQuery,
  csvDownload,
  FACETS,
  FIXED_CHOICES,
  FilterFields,
  groupName,
} from "./filters.js";
import { periodInWords } from "./periods.js";

/** @import { Filters } from "../base/router.js" */

const PAGE_SIZE = 50;
const USUAL_PERIOD = "any";
const STATUSES = { "": "All", WAITING: "Waiting", APPROVED: "Approved", REJECTED: "Rejected" };

/** Filters that have no field, since only a figure's link sets them. @type {Record<string, (value: string) => string>} */
const LINKED = {
  lapsed: (value) => (value === "true" ? "Expired or withdrawn" : "Not expired or withdrawn"),
  edited: (value) => (value === "true" ? "Edited" : "Not edited"),
  waited: (value) => (value === "true" ? "Decided by people, or expired" : "Not waited for"),
  has_policy: (value) => (value === "true" ? "Under a policy" : "No policy"),
  has_agent: (value) => (value === "true" ? "From an agent" : "No agent"),
  voter: (value) => `Voted on by ${value}`,
  grant_id: () => "Uses of one standing approval",
  graph_exec_id: (value) => `Run: ${value}`,
};

/** Each filter in force, as a button that takes it away. @param {Filters} query */
function inForce(query) {
  /** @param {string | undefined} words @param {Filters} cleared */
  function chip(words, cleared) {
    const label = spelledOut(words ?? "");
    const options = {
      key: Object.keys(cleared)[0],
      class: "chip",
      "aria-label": `Remove filter: ${label}`,
    };
    return (
      words &&
      button([h("span.clipped", null, label), icon("cross")], () => setFilters(cleared), options)
    );
  }
  /** @param {string} filter @param {(value: string) => string} words */
  const of = (filter, words) => query[filter] && chip(words(query[filter]), { [filter]: "" });

  return h(
    "div.chips",
    null,
    chip(periodInWords(query), { days: "", since: "", until: "" }),
    FACETS.map(({ by, filter, words }) =>
      of(filter, (key) => `${words}: ${groupName(by, { key })}`),
    ),
    FIXED_CHOICES.map(({ filter, words, values }) =>
      of(filter, (value) => `${words}: ${values[value] ?? value}`),
    ),
    Object.entries(LINKED).map(([filter, words]) => of(filter, words)),
  );
}

export function HistoryPage() {
  const { filters } = place();
  const others = ["status", ...Object.keys(LINKED)].map((name) => [
    name,
    filters[name] || undefined,
  ]);
  /** @type {Filters} */
  const query = {
    ...chosenQuery(filters, USUAL_PERIOD),
    ...Object.fromEntries(others),
    q: useAfterTyping(filters.q),
  };
  const feed = usePages(
    (cursor) => reviews.page({ ...query, tz: TIME_ZONE, cursor, limit: PAGE_SIZE }),
    query,
  );
  useChanges(reviews);
  const items = (feed.value?.items ?? []).map(
    (/** @type {any} */ review) => reviews.get(review.node_exec_id) ?? review,
  );

  const nothing = Object.values(query).some(Boolean)
    ? ["search", "No match", "No review fits this search."]
    : ["history", "No history yet", "Reviews stay here once they are decided."];
  const statuses = switcher("Status", STATUSES, filters.status ?? "", (status) =>
    setFilters({ status, lapsed: "" }),
  );
  const fields = h(
    "div.stack",
    null,
    h(FilterFields, { filters, usualPeriod: USUAL_PERIOD }),
    csvDownload(query),
  );
  return h(Split, {
    kind: PAST_REVIEWS,
    items,
    above: [
      h("div.bar.wrapping", null, h("h1", null, "History"), h("span.push", null, statuses)),
      h("div.bar.tools", null, addressSearch("Search history")),
      h(
        "div.narrowing",
        { tabindex: -1 },
        h(Fold, { title: "Filters and download", content: fields }),
        inForce(query),
      ),
      freshness(feed),
    ],
    end: listEnd(feed, nothing, "Show older"),
  });
}
