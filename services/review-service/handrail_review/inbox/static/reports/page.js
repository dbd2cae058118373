// For admins and auditors: the report on decisions, erasures, and applying changed policies.

import { fill, h } from "../base/dom.js";
import { addressQuery, setAddressQuery } from "../base/router.js";
import { switcher } from "../base/widgets.js";
import { mayOperate, operatorPane } from "../pages/parts.js";
import { policiesView } from "./applying.js";
import { decisionsReport } from "./decisions.js";
import { erasuresView } from "./erasures.js";

const DECISIONS = { name: "decisions", words: "Decisions", build: decisionsReport };
const ERASURES = { name: "erasures", words: "Erasures", build: erasuresView };
const POLICIES = { name: "policies", words: "Policies", build: policiesView };

/** @param {AbortSignal} signal */
export function reportsPage(signal) {
  const views = mayOperate() ? [DECISIONS, ERASURES, POLICIES] : [DECISIONS, ERASURES];
  const named = (/** @type {string} */ name) =>
    views.find((each) => each.name === name) ?? DECISIONS;
  const content = h("div.report");
  let view = named(addressQuery().view);
  let filters = {};
  let leaving = new AbortController();

  function show() {
    leaving.abort();
    leaving = new AbortController();
    fill(content, view.build(AbortSignal.any([signal, leaving.signal])));
    element.classList.toggle("wide", view === DECISIONS);
  }

  /** @param {string} name */
  function choose(name) {
    if (view === DECISIONS) filters = addressQuery();
    view = named(name);
    setAddressQuery(view === DECISIONS ? filters : { view: name });
    show();
  }

  const options = Object.fromEntries(views.map(({ name, words }) => [name, words]));
  const element = operatorPane("Reports", switcher("Report", options, view.name, choose), content);
  show();
  return { element };
}
