// One of the user's own runs, as it happens.

import { count, fill, h } from "../base/dom.js";
import { clockTime } from "../base/time.js";
import { badge, section } from "../base/widgets.js";
import { live, watch } from "../data/live.js";
import { session } from "../data/session.js";
import { card } from "../payload/fields.js";
import { parse, stringify } from "../payload/json.js";
import { visible } from "../payload/visible.js";
import { RUN_STATUSES, step } from "./status.js";

const MOST_STEPS = 200;

function dataOf(event) {
  const parts = { given: event.input_data, result: event.output_data };
  const filled = Object.entries(parts).filter(([, data]) => Object.keys(data ?? {}).length);
  return [
    filled.length > 0 && card(parse(stringify(Object.fromEntries(filled)))),
    event.truncated && h("p.hint", null, "Its data was too large to be sent here."),
  ];
}

function nodeStep(event, wasOpen) {
  const status = RUN_STATUSES[event.status];
  const body = h("div");
  const ontoggle = () => body.hasChildNodes() || fill(body, dataOf(event), " ");
  const line = h(
    "summary",
    null,
    h("b", null, visible(event.node_id)),
    " ",
    h("span.muted", null, status[2]),
  );
  const at = event.end_time ?? event.start_time ?? event.add_time;
  return step(
    status,
    h("details", { open: wasOpen, ontoggle }, line, body),
    Date.parse(at) ? clockTime(at) : null,
  );
}

/** `state` is the badge of the whole run. */
export function timeline(runId, signal) {
  const [list, note, state] = [h("ol.steps"), h("p.hint"), h("span", { role: "status" })];
  const steps = new Map();
  let [dropped, hasGap] = [0, false];

  function explain() {
    const down = live.state === "down";
    fill(
      note,
      down && "Not live: this timeline will catch up when the connection is back. ",
      !down && !steps.size && "No recent steps. Steps are kept for a short time only. ",
      hasGap && "Some steps were missed while the connection was down. ",
      dropped > 0 && `${count(dropped, "earlier step")} not shown.`,
    );
  }

  function onEvent(event) {
    if (event.event_type === "graph_execution_update")
      return fill(state, badge(...RUN_STATUSES[event.status]));
    const old = steps.get(event.node_exec_id);
    const element = nodeStep(event, old?.querySelector("details").open);
    steps.set(event.node_exec_id, element);
    if (old) old.replaceWith(element);
    else list.append(element);
    if (steps.size > MOST_STEPS) {
      const [[oldest, row]] = steps;
      steps.delete(oldest);
      row.remove();
      dropped++;
    }
    return explain();
  }

  function onGap() {
    hasGap = true;
    explain();
  }

  watch("subscribeRun", runId, onEvent, { signal, onGap });
  live.addEventListener("change", explain, { signal });
  explain();
  return { element: h("div.stack.timeline", null, list, note), state };
}

/** A section for a review's page. It is hidden unless this person may read the review's run. */
export function runSoFar(review, signal) {
  if (review.user_id !== session.user_id) return h("section", { hidden: true });
  const { element, state } = timeline(review.graph_exec_id, signal);
  return section("The run so far", element, state);
}
