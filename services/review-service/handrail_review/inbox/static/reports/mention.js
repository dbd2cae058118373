// Erasing someone who is only mentioned: a search, and then a choice among the runs that it found.

import { askedBy } from "../base/asked-by.js";
import { AS_TYPED, labelled } from "../base/controls.js";
import { openDialog } from "../base/dialog.js";
import { count, h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { useFeed, useState } from "../base/hooks.js";
import { part } from "../base/panes.js";
import { runKey, runPath, setFilters, settings, withQuery } from "../base/router.js";
import { button, empty, notice } from "../base/widgets.js";
import { api } from "../data/api.js";
import { excerpt, spelledOut, visible } from "../payload/visible.js";
import { confirmErasure } from "./erase.js";

/**
 * @typedef {import("../base/router.js").RunId & {agents: string[], found_in: string[]}} Run
 * @typedef {object} Mention
 * @property {string} id
 * @property {"running" | "done"} status
 * @property {string | null} waiting_for
 * @property {number} progress
 * @property {number} run_count
 * @property {Run[]} runs
 * @property {number} other_records
 * @property {boolean} found_no_runner
 */

const EVERY_MILLISECONDS = 1000;
const LONGEST_TEXT = 500;
/** @type {Record<string, string>} */
const PLACES = {
  payload: "a request",
  edit: "an edit",
  context: "an agent’s context",
  facts: "facts",
  note: "a note",
  grant: "a standing approval",
  step: "a step",
  run: "the run’s inputs or outputs",
  call: "a tool call",
  result: "a tool’s result",
  audit: "the audit log",
};
const GONE = ["search", "No such search", "What a search found is kept for 7 days."];

/** What each search was for. It goes into no address and no storage. @type {Map<string, string>} */
const texts = new Map();

export function openSearchDialog() {
  const input = h("input", {
    ...AS_TYPED,
    name: "text",
    required: true,
    autofocus: true,
    maxlength: LONGEST_TEXT,
  });
  /** @param {Record<string, string>} fields */
  async function submit({ text }) {
    const { id } = await api("POST", "/mentions", { body: { text } });
    texts.set(id, text.trim());
    if (!closed.aborted) setFilters({ mention: id });
  }
  const body = [
    labelled(
      "Their name, address or number",
      input,
      "Whole words, in any letter case. Search for each spelling in turn.",
    ),
    h(
      "p.muted",
      null,
      "This only lists the runs that mention them. You then choose which to erase.",
    ),
  ];
  const title = "Erase someone who is mentioned";
  const { closed } = openDialog({ title, body, action: "Search", submit, onlyReads: true });
}

/** In another tab, so that the choice is kept. @param {string} path @param {string} words */
const aside = (path, words) => h("a", { href: settings.prefix + path, target: "_blank" }, words);

/** @param {Run} run @param {unknown} box */
function row(run, box) {
  const { graph_exec_id, user_id } = run;
  const places = new Intl.ListFormat("en-GB").format(
    run.found_in.map((name) => PLACES[name] ?? name),
  );
  return h(
    "li.found",
    { key: runKey(run) },
    box && h("label.pick", null, box),
    h(
      "div",
      null,
      h(
        "p",
        null,
        h("b", null, excerpt(graph_exec_id, 80)),
        " ",
        h("span.hint", null, askedBy(run.agents.join(", "), user_id)),
      ),
      h("p", null, `Found in ${places}.`),
      h(
        "p.line.wrapping",
        null,
        aside(runPath(run), "See the run"),
        aside(withQuery("/history", { graph_exec_id }), "See its reviews"),
      ),
    ),
  );
}

/** @param {Mention} mention */
function outcome({ status, progress, run_count: runs, waiting_for: obstacle }) {
  if (status === "done") return h("p", { role: "status" }, `Found in ${count(runs, "run")}.`);
  return [
    h("progress", { value: progress, "aria-label": "Searched" }),
    h(
      "p",
      null,
      `Searching: ${Math.floor(100 * progress)}%. Found in ${count(runs, "run")} so far.`,
      obstacle && [" Waiting for ", visible(obstacle), "."],
    ),
  ];
}

/** @param {Mention} mention */
const caveats = ({ other_records: others, found_no_runner: hasNoRunner, run_count, runs }) => [
  others > 0 &&
    notice(
      "info",
      `It is also in ${count(others, "audit record")} of no run, such as a stop’s. Those are kept.`,
    ),
  hasNoRunner &&
    h("p.hint", null, "No tool runner has ever been in touch, so no calls were searched."),
  run_count > runs.length &&
    notice(
      "warn",
      `Only the first ${count(runs.length, "run")} are listed. Erase those, and search again for the rest.`,
    ),
];

/** @param {Mention} mention @param {Run[]} runs @param {() => unknown} begun */
function confirm({ id }, runs, begun) {
  const fields = {
    mention_id: id,
    runs: runs.map(({ user_id, graph_exec_id }) => ({ user_id, graph_exec_id })),
  };
  const about = h(
    "p",
    null,
    "This erases all that is in them, also about other people, and withdraws their waiting reviews. ",
    "A run with an action that is under way, or whose outcome is unknown, is spared. ",
    h("b", null, "It cannot be undone."),
  );
  const name = count(runs.length, "run");
  confirmErasure({ fields, name, about, password: "erase", secret: texts.get(id) }, begun);
}

/** @param {import("../data/feed.js").Feed<Mention>} feed */
function whileSearching({ value, error }) {
  const isOver = error ? error.status === 404 : value?.status === "done";
  return isOver ? Infinity : EVERY_MILLISECONDS;
}

/** @param {{id: string, changed: () => unknown}} props */
export function MentionView({ id, changed }) {
  /** @type {() => Promise<Mention>} */
  const load = () => api("GET", `/mentions/${encodeURIComponent(id)}`);
  const feed = useFeed(load, id, whileSearching);
  const [ticked, setTicked] = useState(() => new Set());
  const [mention, text] = [feed.value, texts.get(id)];
  const runs = mention?.runs ?? [];
  const chosen = runs.filter((run) => ticked.has(runKey(run)));
  const mayChoose = mention?.status === "done" && runs.length > 0;
  const close = () => setFilters({ mention: undefined });

  /** @param {Run} run */
  function box(run) {
    const key = runKey(run);
    const toggled = () =>
      ticked.has(key) ? [...ticked].filter((each) => each !== key) : [...ticked, key];
    return h("input", {
      type: "checkbox",
      "aria-label": spelledOut(`Erase the run ${run.graph_exec_id} of ${run.user_id}`),
      checked: ticked.has(key),
      onchange: () => setTicked(new Set(toggled())),
    });
  }
  function begun() {
    close();
    changed();
  }
  const isAll = chosen.length === runs.length;
  const choosing = mayChoose && [
    h(
      "p.muted",
      null,
      "An agent can write any name into a run, so look at any that you do not expect.",
    ),
    h(
      "div.line.wrapping",
      null,
      button(isAll ? "Select none" : "Select all", () =>
        setTicked(new Set(isAll ? [] : runs.map(runKey))),
      ),
      button(`Erase ${count(chosen.length, "run")}`, () => confirm(mention, chosen, begun), {
        kind: "danger",
        disabled: !chosen.length,
      }),
    ),
  ];
  const content = mention && [
    outcome(mention),
    caveats(mention),
    choosing,
    h(
      "ul.card.divided",
      null,
      runs.map((run) => row(run, mayChoose && box(run))),
    ),
  ];
  return part(
    text ? `Runs that mention “${spelledOut(text)}”` : "Runs that the search found",
    h("div.stack", null, feed.error?.status === 404 ? empty(GONE) : [freshness(feed), content]),
    button("Close", close),
  );
}
