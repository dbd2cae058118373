// The run that a review is part of, for whoever may read it.

import { count, h, keyed, region } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { link, runPath } from "../base/router.js";
import { section } from "../base/widgets.js";
import { RunRecord } from "../runs/record.js";
import { caveats, stateBadges, stepItems } from "../runs/steps.js";

const MOST_STEPS = 20;

/** A section for a review's page. It is hidden unless this person may read the review's run. */
export function runSoFar({ graph_exec_id, user_id }, signal) {
  const id = { graph_exec_id, user_id };
  const record = new RunRecord(id, signal);
  const [state, missing, earlier, list] = [
    h("span.line", { role: "status" }),
    h("div"),
    h("span"),
    h("ol.steps"),
  ];
  const [drawState, drawMissing, drawEarlier] = [state, missing, earlier].map(region);
  const drawSteps = keyed(list, stepItems(record));
  const more = h("p.hint", null, earlier, link("a", runPath(id), {}, "Open the whole run"));
  const body = h("div.stack.timeline", null, freshness(record.feed), missing, list, more);
  const element = section("The run so far", body, state);

  function draw() {
    element.hidden = !record.run;
    const before = Math.max(0, record.steps.size - MOST_STEPS);
    drawSteps([...record.steps.values()].slice(before));
    drawState(...stateBadges(record));
    drawMissing(...caveats(record));
    drawEarlier(before, () => before > 0 && `${count(before, "earlier step")} not shown. `);
  }

  record.addEventListener("change", draw);
  draw();
  return element;
}
