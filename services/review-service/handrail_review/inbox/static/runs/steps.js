// The steps of a run, and what is said about those that are not there.

import { count, h } from "../base/dom.js";
import { useChanges, useLasting, useMemo, useRedraw } from "../base/hooks.js";
import { inWords } from "../base/names.js";
import { link, reviewPath } from "../base/router.js";
import { clockTime, dated } from "../base/time.js";
import { badge, notice } from "../base/widgets.js";
import { card } from "../payload/fields.js";
import { parse, stringify } from "../payload/json.js";
import { excerpt } from "../payload/visible.js";
import { step } from "../review/status.js";
import { keyOf, RunRecord } from "./record.js";
import { reviewOf, runStates, stepState } from "./states.js";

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
  // No event says so, and this one may have come before the erasure.
  if (reviewOf(event)?.erased) return h("p.hint", null, "Its content was erased.");
  const data = dataCard(event.input_data, event.output_data);
  const path = reviewPath(event.node_exec_id, "/history");
  return [
    data,
    event.truncated && h("p.hint", null, "Its data was too large to be sent here."),
    !data && !event.truncated && h("p.hint", null, "It has no data."),
    reviewOf(event) && h("p.hint", null, link("a", path, {}, "Its review")),
  ];
}

/** The time of day alone, unless the run began on another day. @param {any} event @param {any} run */
function began(event, run) {
  const at = event.add_time ?? event.start_time ?? event.end_time;
  if (!Date.parse(at)) return null;
  const isSameDay = new Date(at).toDateString() === new Date(run.started_at).toDateString();
  return isSameDay ? clockTime(at) : dated(at);
}

/** A run, kept current, and how to draw its steps. One stays open while it is out of sight. @param {import("../base/router.js").RunId} id */
export function useRun({ graph_exec_id, user_id }) {
  const record = useChanges(
    useLasting((signal) => new RunRecord({ graph_exec_id, user_id }, signal), []),
  );
  const [opened, redraw] = [useMemo(() => new Set(), []), useRedraw()];

  /** @param {any} event @param {import("../base/dom.js").Properties} properties */
  function drawStep(event, properties) {
    const [state, key] = [stepState(event), keyOf(event)];
    /** @param {Event} click */
    function onclick(click) {
      click.preventDefault();
      if (!opened.delete(key)) opened.add(key);
      redraw();
    }
    const name = h("b", null, excerpt(inWords(event.node_id), 120));
    const line = h("summary", { onclick }, name, " ", h("span.state", null, state[2]));
    const body = opened.has(key) && h("div.stack", null, details(event));
    return step(
      state,
      h("details", { open: Boolean(body) }, line, body),
      began(event, record.run),
      properties,
    );
  }

  return { record, drawStep };
}

/** @param {RunRecord} record */
export const stateBadges = ({ run, steps }) =>
  runStates(run, Array.from(steps.values(), stepState)).map(([tone, symbol, words]) =>
    badge(tone, symbol, words),
  );

/** Which steps may be missing. @param {RunRecord} record */
export function caveats({ complete, overflowing, steps, feed }) {
  const isUnrecorded = feed.value === false && steps.size > 0;
  const words = [
    !complete && "This timeline is incomplete: part of the run was not recorded, or has expired. ",
    overflowing && `Only the first ${count(steps.size, "step")} are shown.`,
  ].filter(Boolean);
  return [
    words.length > 0 && notice("warn", words),
    isUnrecorded &&
      h("p.hint", null, "This run is not in the history, so only its recent steps are here."),
  ];
}
