// Runs as the rows of a list, and as what opens beside it.

import { fill, h } from "../base/dom.js";
import { isOpaque } from "../base/names.js";
import { runKey, runPath } from "../base/router.js";
import { dated } from "../base/time.js";
import { whom } from "../pages/asked-by.js";
import { excerpt } from "../payload/visible.js";
import { runDetail } from "./detail.js";
import { readRun } from "./record.js";
import { runTitle, stateOf, stepState, UNKNOWN } from "./states.js";

// The history gives a session of tool calls its last call's status, where FAILED stands for both.
const UNSURE = ["warn", "warning", "Failed or unknown"];

/** @param {any} run */
const status = (run) =>
  run.graph_id === "chat" && run.status === "FAILED" ? UNSURE : stateOf(run.status);

/** Say which of the two it is, if one page of its calls shows that. @param {any} run @param {Element} label */
async function tellApart(run, label) {
  const { steps, next_cursor: more } = await readRun(run, {});
  if (steps.map(stepState).includes(UNKNOWN)) fill(label, UNKNOWN[2]);
  else if (!more) fill(label, stateOf(run.status)[2]);
}

/** @param {any} run */
function content(run) {
  const label = h("span.push", null, status(run)[2]);
  if (status(run) === UNSURE) tellApart(run, label).catch(() => {});
  const name = !isOpaque(run.graph_exec_id) && [" · ", excerpt(run.graph_exec_id, 60)];
  return [
    h(
      "span.line",
      null,
      h("span.title.clipped", null, excerpt(runTitle(run), 120)),
      h("span.push", null, dated(run.started_at)),
    ),
    h("span.line", null, h("span.clipped", null, "For ", whom(run.user_id), name), label),
  ];
}

export const RUNS = {
  key: runKey,
  version: (/** @type {any} */ run) => `${run.status} ${status(run) === UNSURE && run.updated_at}`,
  path: runPath,
  status,
  content,
  detail: runDetail,
  nothingOpen: ["runs", "Nothing is open", "Choose a run from the list, or press J."],
};
