// The history of runs: the user's own and those shown to them, or everyone's for an admin.

import { h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { addressQuery, place, setAddressQuery } from "../base/router.js";
import { runsApi } from "../data/api.js";
import { PagedFeed } from "../data/feed.js";
import { queryOf, runFilters } from "../runs/filters.js";
import { RUNS } from "../runs/rows.js";
import { listEnd } from "./cards.js";
import { Rows } from "./rows.js";
import { split } from "./split.js";

const pagesOf = (filters) => (cursor) =>
  runsApi("GET", "", { query: { ...queryOf(filters), cursor, limit: 50 } });

export function runsPage(signal) {
  // While a run is open, the address is that run's.
  const remember = () => place().id === null && setAddressQuery(filters.read());
  const filters = runFilters(place().id === null ? addressQuery() : {}, (chosen) => {
    if (signal.aborted) return;
    remember();
    feed.search(pagesOf(chosen));
  });
  const feed = new PagedFeed(pagesOf(filters.read()), { signal });
  const rows = new Rows("/runs", RUNS);

  feed.addEventListener("change", () => {
    const runs = feed.value?.items ?? [];
    filters.learn(runs);
    // Two agents' parts of one run open as one, under the agent that began it.
    rows.show([...new Map(runs.map((run) => [RUNS.key(run), run])).values()]);
    view.element.classList.toggle("bare", !runs.length);
  });
  const nothing = () =>
    Object.values(filters.read()).some(Boolean)
      ? ["search", "No match", "No run fits these filters. A name must be given in full."]
      : ["runs", "No runs", "Runs appear here as they begin, for as long as their history is kept."];
  rows.scroller.append(listEnd(feed, nothing, "Show older"));
  const view = split(
    rows,
    [h("div.bar", null, h("h1", null, "Runs")), filters.element, freshness(feed), rows.scroller],
    signal,
  );

  function open(id) {
    view.open(id);
    remember();
  }
  return { element: view.element, open };
}
