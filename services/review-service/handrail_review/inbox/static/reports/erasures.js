// The erasures so far: how far each has come, and what it could not erase.

import { whom } from "../base/asked-by.js";
import { count, h } from "../base/dom.js";
import { usePages } from "../base/hooks.js";
import { isOpaque } from "../base/names.js";
import { link, place, reviewPath, runPath } from "../base/router.js";
import { dated } from "../base/time.js";
import { badge, button, toast } from "../base/widgets.js";
import { api } from "../data/api.js";
import { mayOperate } from "../data/session.js";
import { cardList } from "../lists/cards.js";
import { excerpt, longText, visible } from "../payload/visible.js";
import { confirmErasure, describeRun, openEraseDialog, SUBJECTS } from "./erase.js";
import { MentionView, openSearchDialog } from "./mention.js";

/**
 * @import { RunId } from "../base/router.js"
 * @typedef {object} Erasure
 * @property {string} id
 * @property {string | null} user_id
 * @property {string | null} graph_exec_id
 * @property {string | null} node_exec_id
 * @property {string | null} mention_id
 * @property {number | null} run_count
 * @property {RunId[]} spared
 * @property {string} reason
 * @property {string} created_by
 * @property {string} created_at
 * @property {"running" | "done"} status
 * @property {string | null} waiting_for
 * @property {Record<string, number>} erased
 * @property {({kind: string, detail: string, until: string | null} & RunId)[]} remaining
 */

const PAGE_SIZE = 20;
const EVERY_MILLISECONDS = { erasing: 1500, otherwise: 5000 };
const NOUNS = {
  reviews: "review",
  calls: "tool call",
  steps: "step",
  deliveries: "unsent message",
};
const INTRODUCTION =
  "An erasure removes what a person’s reviews, tool calls and runs hold, or what one run or review " +
  "holds. Who decided what stays on record, and the audit log still verifies.";

/** @param {Erasure} erasure */
const isRunning = ({ status }) => status !== "done";

/** @param {Erasure} erasure */
function progress({ erased, status, spared, waiting_for: obstacle }) {
  const counts = Object.entries(NOUNS).flatMap(([kind, noun]) =>
    erased[kind] ? count(erased[kind], noun) : [],
  );
  const all = new Intl.ListFormat("en-GB").format(counts);
  if (status === "done")
    return all
      ? `Erased ${all}.`
      : spared.length
        ? "Nothing was erased."
        : "Nothing was found to erase. The id may be mistyped, or erased before.";
  return [
    all ? `Erased so far: ${all}.` : "Nothing is erased yet.",
    obstacle && [" Waiting for ", visible(obstacle), "."],
  ];
}

/** @param {Erasure} erasure */
function state({ status, remaining }) {
  if (status !== "done") return badge("info", "running", "Erasing");
  return remaining.length
    ? badge("warn", "warning", "Done, but some remains")
    : badge("good", "approved", "Done");
}

/** @param {Erasure} erasure */
function title({ user_id: user, graph_exec_id: run, node_exec_id: id, run_count: runs }) {
  if (user && run) return ["The run ", visible(run), " of ", visible(user)];
  if (user) return ["The data of ", visible(user)];
  if (id === null) return `${count(runs ?? 0, "run")} that a search found`;
  const words = isOpaque(id) ? "One review" : ["The review ", visible(id)];
  return link("a", reviewPath(id, "/history"), {}, words);
}

/** @param {RunId[]} runs */
const sparedRuns = (runs) =>
  runs.map((run, index) => [
    index ? ", " : " Spared: ",
    link("a", runPath(run), {}, excerpt(run.graph_exec_id, 80)),
  ]);

/** @param {RunId} run @param {() => unknown} changed */
function eraseRunButton(run, changed) {
  const ask = () =>
    describeRun(run).then(
      (subject) => confirmErasure(subject, changed),
      (error) => toast(visible(error.message)),
    );
  return mayOperate() && h("p", null, button("Erase that run", ask));
}

/** @param {Erasure} erasure @param {() => unknown} changed */
function card(erasure, changed) {
  const remains = erasure.remaining.map((left) =>
    h(
      "li",
      null,
      visible(left.detail),
      left.until && h("span.muted", null, " Until ", dated(left.until), "."),
      left.kind === "unsettled" && sparedRuns(erasure.spared),
      left.kind === "run" && eraseRunButton(left, changed),
    ),
  );
  return [
    h("div.line", null, h("h2", null, title(erasure)), state(erasure)),
    h("p", null, progress(erasure)),
    remains.length > 0 &&
      h("div", null, h("h3", null, "What remains"), h("ul.remains", null, remains)),
    h(
      "p.hint",
      null,
      [dated(erasure.created_at), " by ", whom(erasure.created_by)],
      [" · ", longText(erasure.reason, { characters: 200 })],
    ),
  ];
}

export function ErasuresView() {
  const feed = usePages(
    (cursor) => api("GET", "/erasures", { query: { cursor, limit: PAGE_SIZE } }),
    null,
    ({ value }) => EVERY_MILLISECONDS[value?.items.some(isRunning) ? "erasing" : "otherwise"],
  );
  const [changed, { mention }] = [() => feed.refresh(), place().filters];
  if (mention && mayOperate()) return h(MentionView, { key: mention, id: mention, changed });
  const buttons = [
    SUBJECTS.map((kind) => button(kind.title, () => openEraseDialog(kind, changed))),
    button("Erase someone who is mentioned", openSearchDialog),
  ];
  return [
    h(
      "div.stack",
      null,
      h("p.muted", null, INTRODUCTION),
      mayOperate() && h("div.line.wrapping", null, buttons),
    ),
    cardList(feed, {
      nothing: ["history", "No erasures", "Nobody has asked for one."],
      keyOf: (/** @type {Erasure} */ erasure) => erasure.id,
      draw: (erasure) => card(erasure, changed),
    }),
  ];
}
