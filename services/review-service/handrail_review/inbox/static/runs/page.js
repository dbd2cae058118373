// The history of runs: the user's own and those shown to them, or everyone's for an admin.

import { addressSearch } from "../base/controls.js";
import { h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { useMemo, usePages } from "../base/hooks.js";
import { api } from "../data/api.js";
import { listEnd } from "../lists/cards.js";
import { Split } from "../lists/split.js";
import { useRunFilters } from "./filters.js";
import { RUNS } from "./rows.js";

const PAGE_SIZE = 50;
const NO_MATCH = ["search", "No match", "No run fits these filters. A name must be given in full."];
const NO_RUNS = [
  "runs",
  "No runs",
  "Runs appear here as they begin, for as long as their history is kept.",
];

export function RunsPage() {
  const { query, fields } = useRunFilters();
  const feed = usePages(
    (cursor) => api("GET", "/runs", { query: { ...query, cursor, limit: PAGE_SIZE } }),
    query,
  );
  // Two agents' parts of one run open as one, under the agent that began it.
  const items = useMemo(
    () => [...new Map(feed.value?.items.map((run) => [RUNS.keyOf(run), run])).values()],
    [feed.value],
  );
  return h(Split, {
    kind: RUNS,
    items,
    above: [
      h("div.bar", null, h("h1", null, "Runs")),
      h("div.bar.tools", null, addressSearch("Find a run by its id")),
      fields(feed.value?.items ?? []),
      freshness(feed),
    ],
    end: listEnd(feed, Object.values(query).some(Boolean) ? NO_MATCH : NO_RUNS, "Show older"),
  });
}
