// One run, open: who ran it, how it stands, and every step.

import { StopControl } from "../agents/stop.js";
import { whom } from "../base/asked-by.js";
import { addressSearch } from "../base/controls.js";
import { count, figure, h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { useLayoutEffect, useMemo, useRef } from "../base/hooks.js";
import { inWords } from "../base/names.js";
import { backLink } from "../base/panes.js";
import { place } from "../base/router.js";
import { dated } from "../base/time.js";
import { button, empty, fact } from "../base/widgets.js";
import { hasAllOf, searchable } from "../data/search.js";
import { LongList } from "../lists/long-list.js";
import { visible } from "../payload/visible.js";
import { keyOf } from "./record.js";
import { hasEnded, runTitle, stepState } from "./states.js";
import { caveats, dataCard, stateBadges, useRun } from "./steps.js";

const NOT_FOUND = [
  "search",
  "No such run",
  "It has expired from the history, or it is not one that you may see.",
];
const NEAR_THE_END_PIXELS = 24;
const FEW_STEPS = 10;

/** @param {any} run @param {import("../base/router.js").RunId} id */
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
    if (!verdicts.has(text))
      verdicts.set(text, fits(searchable(`${text}\n${inWords(step.node_id)}`)));
    return verdicts.get(text);
  });
}

/** Someone who has scrolled to the end stays there as steps come. @param {number} length */
function useEndKept(length) {
  const scroller = useRef();
  const { scrollTop = 0, scrollHeight = 0, clientHeight = 0 } = scroller.current ?? {};
  const isAtEnd = scrollTop > 0 && scrollHeight - scrollTop - clientHeight < NEAR_THE_END_PIXELS;
  const toEnd = () => scroller.current.scrollBy(0, scroller.current.scrollHeight);
  useLayoutEffect(() => void (isAtEnd && toEnd()), [length]);
  return { scroller, toEnd };
}

/** @param {{id: string, back: string}} props `id` is as `place()` gives it. */
export function RunPane({ id: key, back }) {
  const [user_id, graph_exec_id] = JSON.parse(key);
  const id = { user_id, graph_exec_id };
  const { record, drawStep } = useRun(id);
  const { run, feed, version } = record;
  const words = place().filters.step?.trim();
  const all = useMemo(() => [...record.steps.values()], [version, record.steps]);
  const shown = useMemo(() => (words ? matching(all, words) : all), [all, words]);
  const keys = useMemo(() => shown.map(keyOf), [shown]);
  const about = useMemo(
    () =>
      run && [
        h(
          "div.heading",
          null,
          h("h2", null, visible(runTitle(run))),
          h("p.line", { role: "status" }, stateBadges(record)),
        ),
        h("div.stack", null, facts(run, id)),
        caveats(record),
      ],
    [all, run],
  );
  const { scroller, toEnd } = useEndKept(all.length);
  const reveal = useRef();

  const total = count(all.length, "step");
  const whole =
    run &&
    h(
      "div.stack.run",
      null,
      about,
      h(
        "div.step-tools",
        null,
        addressSearch("Find a step", "step"),
        h("span.hint", null, words ? `${figure(shown.length)} of ${total}` : total),
        shown.length > FEW_STEPS &&
          button("Latest", () => reveal.current(keys.at(-1), toEnd), { kind: "quiet" }),
      ),
      h(LongList, {
        selector: "ol.steps.timeline",
        label: "Steps",
        keys,
        reveal,
        draw: (index, own) => drawStep(shown[index], own),
      }),
    );
  return h(
    "section.pane",
    { "aria-label": "Run" },
    h(
      "div.bar",
      null,
      backLink(back),
      h("h1.unseen", null, "Run"),
      h("p.muted.clipped", null, "Run ", visible(graph_exec_id)),
      run &&
        !hasEnded(run) &&
        h("span.line.push", null, h(StopControl, { scope: id, label: "Stop this run" })),
    ),
    freshness(feed),
    h(
      "div.scroller",
      { tabindex: 0, ref: scroller },
      h("div.sheet", null, whole || (feed.value === false && !feed.error && empty(NOT_FOUND))),
    ),
  );
}
