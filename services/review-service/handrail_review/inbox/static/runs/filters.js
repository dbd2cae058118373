// Choosing which runs are listed.

import { fill, h, newId } from "../base/dom.js";
import { now } from "../base/time.js";
import { afterTyping, labelled } from "../base/widgets.js";
import { folded } from "../data/search.js";
import { readsAll } from "../data/session.js";
import { RUN_STATUSES } from "../review/status.js";

const DAY = /^\d{4}-\d\d-\d\d$/;
const PERIODS = { "": "Any time", today: "Today", yesterday: "Yesterday", day: "On a day…" };
const STATUSES = {
  "": "Any state",
  ...Object.fromEntries(Object.entries(RUN_STATUSES).map(([name, state]) => [name, state[2]])),
};

/** @typedef {Record<string, string | undefined>} Filters `agent`, `status`, `user_id` and `when`. */

/** The query of `GET /api/runs`. A day is the reader's own, and not the server's. @param {Filters} filters */
export function queryOf({ when = "", ...rest }) {
  const day = new Date(DAY.test(when) ? `${when}T00:00` : now());
  if (!when || Number.isNaN(day.getTime())) return rest;
  const first = day.getDate() - Number(when === "yesterday");
  const [since, until] = [first, first + 1].map((date) =>
    new Date(day.getFullYear(), day.getMonth(), date).toISOString(),
  );
  return { ...rest, since, until };
}

/** @param {Record<string, string>} options @param {string | undefined} chosen @param {() => void} onchange */
function select(options, chosen, onchange) {
  const choices = Object.entries(options).map(([value, words]) =>
    h("option", { value, selected: value === chosen }, words),
  );
  return h("select", { onchange }, choices);
}

/** A field for a name, which offers those that have been seen and takes them in any letter case. */
function nameField(/** @type {string | undefined} */ value, /** @type {() => void} */ changed) {
  const seen = new Set();
  const choices = h("datalist", { id: newId() });
  const input = h("input", {
    type: "search",
    value: value ?? "",
    list: choices.id,
    placeholder: "Any",
    autocapitalize: "off",
    maxlength: 256,
    oninput: afterTyping(changed),
  });
  function read() {
    const typed = input.value.trim();
    return seen.has(typed)
      ? typed
      : ([...seen].find((name) => folded(name) === folded(typed)) ?? typed);
  }
  /** @param {(string | null)[]} names */
  function offer(names) {
    const before = seen.size;
    for (const name of names) if (name) seen.add(name);
    if (seen.size > before)
      fill(
        choices,
        [...seen].sort().map((name) => h("option", { value: name })),
      );
  }
  return { input, choices, read, offer };
}

/** @param {Filters} first @param {(filters: Filters) => void} onChange */
export function runFilters(first, onChange) {
  const changed = () => {
    dayField.hidden = period.value !== "day";
    onChange(read());
  };
  const isDay = DAY.test(first.when ?? "");
  const [agent, owner] = [nameField(first.agent, changed), nameField(first.user_id, changed)];
  const status = select(STATUSES, first.status?.toUpperCase(), changed);
  const period = select(PERIODS, isDay ? "day" : first.when, changed);
  const day = h("input", { type: "date", value: isDay ? first.when : "", onchange: changed });
  const dayField = labelled("Day", day);
  dayField.hidden = period.value !== "day";
  agent.input.dataset.key = "/";

  /** @returns {Filters} */
  const read = () => ({
    agent: agent.read(),
    status: status.value,
    user_id: readsAll() ? owner.read() : "",
    when: period.value === "day" ? day.value : period.value,
  });
  const element = h(
    "div.run-filters",
    { role: "search", "aria-label": "Filter the runs" },
    labelled("Agent", agent.input),
    readsAll() && labelled("User", owner.input),
    labelled("State", status),
    labelled("Started", period),
    dayField,
    agent.choices,
    owner.choices,
  );
  /** @param {any[]} runs */
  function learn(runs) {
    agent.offer(runs.map((run) => run.agent));
    owner.offer(runs.map((run) => run.user_id));
  }
  return { element, read, learn };
}
