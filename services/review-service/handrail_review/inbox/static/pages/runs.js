// The user's own recent runs, live.

import { fill, h } from "../base/dom.js";
import { badge, empty, failure } from "../base/widgets.js";
import { watch } from "../data/live.js";
import { reviews } from "../data/reviews.js";
import { session } from "../data/session.js";
import { visible } from "../payload/visible.js";
import { RUN_STATUSES } from "../review/status.js";
import { timeline } from "../review/timeline.js";
import { singlePane } from "./cards.js";

const MOST_RUNS = 100;
const INTRODUCTION = `The latest ${MOST_RUNS} runs of the agents that have asked for a review on your behalf.`;

function runCard(graphId, runId, signal) {
  const [state, body] = [h("span.push"), h("div")];
  let folding;
  function ontoggle() {
    folding?.abort();
    folding = new AbortController();
    fill(body, fold.open && timeline(runId, folding.signal).element);
  }
  signal.addEventListener("abort", () => folding?.abort());
  const fold = h("details.fold", { ontoggle }, h("summary", null, "Steps"), body);
  const title = h(
    "div.line",
    null,
    h("h2", null, visible(graphId)),
    h("span.muted", null, visible(runId)),
    state,
  );
  return { state, element: h("li.card.entry", null, title, fold), close: () => folding?.abort() };
}

export function runsPage(signal) {
  const [list, end] = [h("ul.stack"), h("div")];
  const [runs, graphs] = [new Map(), new Set()];

  function add(graphId, runId) {
    if (!runs.has(runId)) {
      runs.set(runId, runCard(graphId, runId, signal));
      list.prepend(runs.get(runId).element);
      fill(end);
    }
    if (runs.size > MOST_RUNS) {
      const [[oldest, { element, close }]] = runs;
      runs.delete(oldest);
      element.remove();
      close();
    }
    return runs.get(runId);
  }

  // The gateway keeps no list of a user's agents, so their reviews are what names them.
  function follow(own) {
    for (const { graph_id: graphId, graph_exec_id: runId } of own.toReversed()) {
      add(graphId, runId);
      if (graphs.has(graphId) || signal.aborted) continue;
      graphs.add(graphId);
      watch(
        "subscribeGraph",
        graphId,
        (run) => fill(add(graphId, run.id).state, badge(...RUN_STATUSES[run.status])),
        { signal },
      );
    }
  }

  let newest;
  function followNew() {
    const fresh = reviews
      .waiting()
      .filter((review) => review.user_id === session.user_id && review.order > newest);
    newest = fresh[0]?.order ?? newest;
    follow(fresh);
  }

  reviews.page({ user_id: session.user_id }).then(
    ({ items }) => {
      fill(
        end,
        !runs.size &&
          empty("runs", "No runs yet", "A run appears here once its agent has asked for a review."),
      );
      follow(items);
      newest = reviews.get(items[0]?.node_exec_id)?.order ?? 0;
      reviews.addEventListener("change", followNew, { signal });
    },
    (error) => fill(end, failure(error)),
  );
  return { element: singlePane("My runs", h("p.muted", null, INTRODUCTION), list, end) };
}
