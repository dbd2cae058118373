// One run, open: who ran it, how it stands, and every step.

import { stopControl } from "../agents/stop.js";
import { count, h, region } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { icon } from "../base/icons.js";
import { LongList } from "../base/long-list.js";
import { inWords } from "../base/names.js";
import { link } from "../base/router.js";
import { dated } from "../base/time.js";
import { button, empty, searchBox } from "../base/widgets.js";
import { folded, hasAllOf } from "../data/search.js";
import { whom } from "../pages/asked-by.js";
import { visible } from "../payload/visible.js";
import { RunRecord } from "./record.js";
import { hasEnded, runTitle, stepState } from "./states.js";
import { caveats, dataCard, stateBadges, stepItems } from "./steps.js";

const NOT_FOUND = [
  "search",
  "No such run",
  "It has expired from the history, or it is not one that you may see.",
];
const NEAR_THE_END_PIXELS = 24;

/** @param {string} name @param {unknown} value */
const fact = (name, value) => h("div", null, h("dt", null, name), h("dd", null, value));

/** @param {any} run @param {import("./record.js").RunId} id */
function facts(run, id) {
  const data = dataCard(run.inputs, run.outputs);
  return [
    h(
      "dl.facts",
      null,
      fact("For", whom(id.user_id)),
      Date.parse(run.started_at) > 0 && fact("Started", dated(run.started_at)),
      Date.parse(run.ended_at) > 0 && fact("Ended", dated(run.ended_at)),
    ),
    data && h("details.fold", null, h("summary", null, "What it was given, and its result"), data),
  ];
}

/** The steps whose name or state has the words. @param {any[]} steps @param {string} words */
function matching(steps, words) {
  const fits = hasAllOf(words);
  // Thousands of steps have a few names and states between them.
  const verdicts = new Map();
  return steps.filter((step) => {
    const text = `${step.node_id}\n${stepState(step)[2]}`;
    if (!verdicts.has(text)) verdicts.set(text, fits(folded(`${text}\n${inWords(step.node_id)}`)));
    return verdicts.get(text);
  });
}

/** @param {string} key As `place()` gives it. @param {{back: string, signal: AbortSignal}} options */
export function runDetail(key, { back, signal }) {
  const [user_id, graph_exec_id] = JSON.parse(key);
  const id = { user_id, graph_exec_id };
  const record = new RunRecord(id, signal);
  const [title, state, about, missing, tally, nothing] = [
    h("h2"),
    h("p.line", { role: "status" }),
    h("div.stack"),
    h("div"),
    h("span.hint"),
    h("div"),
  ].map((element) => ({ element, draw: region(element) }));
  const stop = h("span.push", { hidden: true }, stopControl(id, "Stop this run", signal));
  const list = h("ol.steps.timeline", { tabindex: -1, "aria-label": "Steps" });
  const scroller = h("div.scroller", { tabindex: 0 });
  const steps = new LongList(list, scroller, stepItems(record));
  let words = "";

  const toEnd = () => steps.keys.length && steps.reveal(String(steps.keys.at(-1)));
  const search = searchBox("Find a step", (/** @type {string} */ typed) => {
    words = typed;
    drawSteps();
  });
  const latest = button("Latest", () => toEnd() && scroller.scrollBy(0, scroller.scrollHeight), {
    kind: "quiet",
  });
  const whole = h(
    "div.stack.run",
    { hidden: true },
    h("div.heading", null, title.element, state.element),
    about.element,
    missing.element,
    h("div.step-tools", null, search, tally.element, latest),
    list,
  );

  function drawSteps() {
    const all = [...record.steps.values()];
    const shown = words ? matching(all, words) : all;
    steps.show(shown);
    const total = count(all.length, "step");
    const said = words ? `${shown.length.toLocaleString("en")} of ${total}` : total;
    tally.draw(said, () => said);
    latest.hidden = scroller.scrollHeight <= scroller.clientHeight;
  }

  function draw() {
    const { run, feed } = record;
    const isAbsent = !run && feed.value === false && !feed.error;
    nothing.draw(isAbsent, () => isAbsent && empty(...NOT_FOUND));
    whole.hidden = !run;
    stop.hidden = !run || hasEnded(run);
    if (!run) return;
    const { scrollTop, scrollHeight, clientHeight } = scroller;
    const isAtEnd = scrollTop > 0 && scrollHeight - scrollTop - clientHeight < NEAR_THE_END_PIXELS;
    title.draw(runTitle(run), () => visible(runTitle(run)));
    state.draw(...stateBadges(record));
    about.draw(`${run.event_id} ${run.started_at} ${run.ended_at}`, () => facts(run, id));
    missing.draw(...caveats(record));
    drawSteps();
    if (isAtEnd) scroller.scrollBy(0, scroller.scrollHeight);
  }

  record.addEventListener("change", draw);
  scroller.append(h("div.sheet", null, whole, nothing.element));
  const bar = h(
    "div.bar",
    null,
    link("a.button.quiet.back", back, { "aria-label": "Back to the list" }, icon("back")),
    h("h1.unseen", null, "Run"),
    h("p.muted.clipped", null, "Run ", visible(graph_exec_id)),
    stop,
  );
  return h("section.pane", { "aria-label": "Run" }, bar, freshness(record.feed), scroller);
}
