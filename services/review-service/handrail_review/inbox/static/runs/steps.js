// The steps of a run, and what is said about those that are not there.

import { count, fill, h } from "../base/dom.js";
import { inWords } from "../base/names.js";
import { link, reviewPath } from "../base/router.js";
import { clockTime, dated } from "../base/time.js";
import { badge, notice } from "../base/widgets.js";
import { card } from "../payload/fields.js";
import { parse, stringify } from "../payload/json.js";
import { excerpt } from "../payload/visible.js";
import { step } from "../review/status.js";
import { keyOf } from "./record.js";
import { reviewOf, runStates, stepState } from "./states.js";

/** @typedef {import("./record.js").RunRecord} RunRecord */

/** What went in and what came out. @param {unknown} given @param {unknown} result */
export function dataCard(given, result) {
  // The history's data is read into Maps already, and the socket's is not.
  const parts = [...parse(stringify({ given: given ?? {}, result: result ?? {} }))];
  const filled = new Map(parts.filter(([, data]) => data.size));
  // Most results are one value, under the name `result`, in a list.
  const outputs = filled.get("result");
  if (outputs?.size === 1 && outputs.get("result")?.length === 1)
    filled.set("result", outputs.get("result")[0]);
  return filled.size > 0 && card(filled);
}

/** @param {any} event */
function details(event) {
  const data = dataCard(event.input_data, event.output_data);
  const path = reviewPath(event.node_exec_id);
  return [
    data,
    event.truncated && h("p.hint", null, "Its data was too large to be sent here."),
    !data && !event.truncated && h("p.hint", null, "It has no data."),
    reviewOf(event) && h("p.hint", null, link("a", path, { page: "/history" }, "Its review")),
  ];
}

/** The time of day alone, unless the run began on another day. @param {any} event @param {any} run */
function began(event, run) {
  const at = event.add_time ?? event.start_time ?? event.end_time;
  if (!Date.parse(at)) return null;
  const isSameDay = new Date(at).toDateString() === new Date(run.started_at).toDateString();
  return isSameDay ? clockTime(at) : dated(at);
}

/**
 * How to draw steps with `keyed` or in a `LongList`. A step stays open when it is drawn again.
 * @param {RunRecord} record
 */
export function stepItems(record) {
  const opened = new Set();
  /** @type {WeakMap<object, number>} */
  const numbers = new WeakMap();
  let drawn = 0;

  /** @param {any} event */
  function version(event) {
    if (!numbers.has(event)) numbers.set(event, ++drawn);
    return `${numbers.get(event)} ${stepState(event)[2]} ${Boolean(reviewOf(event))}`;
  }

  /** @param {any} event */
  function draw(event) {
    const state = stepState(event);
    const wasOpen = opened.has(keyOf(event));
    const body = h("div.stack", null, wasOpen && details(event));
    // On the click, since "toggle" comes too late for a list that measures what has opened.
    function onclick() {
      if (opened.delete(keyOf(event))) return;
      opened.add(keyOf(event));
      fill(body, details(event));
    }
    const name = h("b", null, excerpt(inWords(event.node_id), 120));
    const line = h("summary", { onclick }, name, " ", h("span.state", null, state[2]));
    return step(state, h("details", { open: wasOpen }, line, body), began(event, record.run));
  }

  return { key: keyOf, version, draw };
}

/** `[key, draw]` for a `region` that holds the run's state. @param {RunRecord} record */
export function stateBadges({ run, steps }) {
  const states = run ? runStates(run, Array.from(steps.values(), stepState)) : [];
  return [states.join(), () => states.map(([tone, symbol, words]) => badge(tone, symbol, words))];
}

/** `[key, draw]` for a `region` that says which steps may be missing. @param {RunRecord} record */
export function caveats({ complete, overflowing, steps, feed }) {
  const isUnrecorded = feed.value === false && steps.size > 0;
  const words = [
    !complete && "This timeline is incomplete: part of the run was not recorded, or has expired. ",
    overflowing && `Only the first ${count(steps.size, "step")} are shown.`,
  ].filter(Boolean);
  return [
    `${words} ${isUnrecorded}`,
    () => [
      words.length > 0 && notice("warn", words),
      isUnrecorded &&
        h("p.hint", null, "This run is not in the history, so only its recent steps are here."),
    ],
  ];
}
