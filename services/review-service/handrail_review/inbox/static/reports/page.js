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
  const [choice, content] = [h("div"), h("div.report")];
  let view = DECISIONS;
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

  /** The address says what to show, when the page opens and whenever a link leads to it. */
  function open() {
    view = named(addressQuery().view);
    const options = Object.fromEntries(views.map(({ name, words }) => [name, words]));
    fill(choice, switcher("Report", options, view.name, choose));
    show();
  }

  const element = operatorPane("Reports", choice, content);
  return { element, open };
}
