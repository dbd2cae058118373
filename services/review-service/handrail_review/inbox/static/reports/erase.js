// Asking what to erase, showing what that is, and only then erasing it.

import { whom } from "../base/asked-by.js";
import { AS_TYPED, labelled } from "../base/controls.js";
import { openDialog } from "../base/dialog.js";
import { count, h } from "../base/dom.js";
import { notice, toast } from "../base/widgets.js";
import { api } from "../data/api.js";
import { nullIfAbsent } from "../data/http.js";
import { isWaiting, reviews } from "../data/reviews.js";
import { session } from "../data/session.js";
import { justBefore, writeOnce } from "../data/writes.js";
import { visible } from "../payload/visible.js";
import { reviewSample } from "../review/sample.js";
import { statsPage } from "./numbers.js";

/**
 * @import { RunId } from "../base/router.js"
 * @import { Erasure } from "./erasures.js"
 * @typedef {object} Subject What would be erased.
 * @property {Record<string, unknown>} fields
 * @property {unknown} name
 * @property {string} password What must be typed to confirm.
 * @property {unknown} about What is in it, and what erasing it does.
 * @property {string} [secret] What the reason must not repeat.
 */

const LONGEST_REASON = 2000;
// Few enough to leave room on a phone for the fields that confirm.
const REVIEWS_SHOWN = 2;
const NAMING = /** @type {const} */ (["user_id", "graph_exec_id", "node_exec_id", "mention_id"]);

/** @param {string} user @returns {Promise<Subject>} */
async function findPerson(user) {
  const fields = { user_id: user };
  const { items } = await reviews.page({ ...fields, limit: REVIEWS_SHOWN });
  const { total } = await statsPage("policy", fields);
  const theirs = total.count ? `${count(total.count, "review")}, ` : "";
  const about = [
    total.count
      ? reviewSample(items, total.count)
      : notice("warn", "No review is theirs. Check the id, capitals included."),
    consequences(`their ${theirs}tool calls and runs`, total.waiting),
  ];
  return { fields, name: ["the data of ", visible(user)], password: user, about };
}

/** @param {string} text A run's id, or the address of its page. @returns {Promise<RunId>} */
async function runIn(text) {
  if (/^https?:\/\//i.test(text)) {
    const { id, user_id } = Object.fromEntries(new URL(text).searchParams);
    if (!id || !user_id) throw new Error("That link does not lead to a run.");
    return { user_id, graph_exec_id: id };
  }
  const [recorded, reviewed] = await Promise.all([
    api("GET", "/runs", { query: { q: text } }),
    reviews.page({ graph_exec_id: text }),
  ]);
  const found = [...recorded.items, ...reviewed.items].filter(
    (each) => each.graph_exec_id === text,
  );
  if (!found.length) throw new Error(`No run has the id ${text}. Check it, capitals included.`);
  if (found.some((each) => each.user_id !== found[0].user_id))
    throw new Error("Several users have a run with this id. Give the link to its page.");
  return found[0];
}

/** @param {RunId} run @returns {Promise<Subject>} */
export async function describeRun({ user_id, graph_exec_id }) {
  const fields = { user_id, graph_exec_id };
  const { items } = await reviews.page({ ...fields, limit: REVIEWS_SHOWN });
  const { total } = await statsPage("policy", fields);
  const about = [
    h("p", null, "The run ", h("b", null, visible(graph_exec_id)), " for ", whom(user_id)),
    total.count > 0 && reviewSample(items, total.count),
    consequences("its reviews, tool calls and steps", total.waiting),
  ];
  return { fields, name: "this run", password: "erase", about };
}

/** @param {string} text A review's id, or the address of its page. */
function idIn(text) {
  if (!/^https?:\/\//i.test(text)) return text;
  const { pathname, searchParams } = new URL(text);
  const [, segment] = pathname.match(/\/reviews\/(.*)/) ?? [];
  if (segment === undefined) throw new Error("That link does not lead to a review.");
  return decodeURIComponent(segment) || searchParams.get("id") || text;
}

/** @param {string} text @returns {Promise<Subject>} */
async function findReview(text) {
  const id = idIn(text);
  const review = await reviews.fetch(id).catch(nullIfAbsent);
  if (!review) throw new Error(`No review has the id ${id}. Check it, capitals included.`);
  const about = [
    reviewSample([review], 1),
    consequences("the review, its tool call and its step", Number(isWaiting(review))),
  ];
  const fields = { node_exec_id: review.node_exec_id };
  return { fields, name: "this review", password: "erase", about };
}

/** @param {string} what @param {number} waiting */
const consequences = (what, waiting) =>
  h(
    "p",
    null,
    `This erases what is in ${what}: payloads, notes and results. `,
    waiting > 0 && `It first withdraws ${count(waiting, "waiting review")}. `,
    h("b", null, "It cannot be undone."),
  );

/** @param {Subject} subject @param {() => unknown} changed Called once it has begun. */
export function confirmErasure(subject, changed) {
  const reason = h("input", {
    name: "reason",
    required: true,
    autofocus: true,
    maxlength: LONGEST_REASON,
  });
  const typed = h("input", { ...AS_TYPED, name: "typed", required: true });
  const since = justBefore();
  const isThis = (/** @type {Erasure} */ each) =>
    NAMING.every((name) => each[name] === (subject.fields[name] ?? null)) &&
    each.created_by === session.user_id &&
    Date.parse(each.created_at) >= since;
  const send = writeOnce(
    "the erasure has begun",
    (/** @type {string} */ reason) =>
      api("POST", "/erasures", { body: { ...subject.fields, reason } }),
    async () => (await api("GET", "/erasures")).items.find(isThis),
  );

  /** @param {Record<string, string>} fields */
  async function submit({ reason, typed }) {
    if (!reason.trim()) throw new Error("Give a reason, for the audit log.");
    if (subject.secret && reason.toLowerCase().includes(subject.secret.toLowerCase()))
      throw new Error("The reason is kept for good, so leave out what you searched for.");
    if (typed.trim().toLowerCase() !== subject.password.toLowerCase())
      throw new Error(`To confirm, type ${subject.password} in the last field.`);
    await send(reason.trim());
    changed();
    toast("The erasure has begun");
  }
  const body = [
    subject.about,
    h(
      "p.muted",
      null,
      "Ids, times, and who decided what are kept. ",
      "Copies can remain, as in the audit log, and are listed afterwards.",
    ),
    labelled("Reason", reason, "It is kept for good, so put nothing personal in it."),
    labelled(["Type ", h("code", null, visible(subject.password)), " to confirm"], typed),
  ];
  openDialog({
    title: ["Erase ", subject.name, "?"],
    body,
    action: "Erase",
    kind: "danger",
    submit,
  });
}

export const SUBJECTS = [
  {
    title: "Erase a person",
    label: "Their user id",
    hint: "As it stands beside “for” on their reviews.",
    find: findPerson,
  },
  {
    title: "Erase a run",
    label: "Its link or id",
    hint: "Copy the link from the run’s page.",
    find: async (/** @type {string} */ text) => describeRun(await runIn(text)),
  },
  {
    title: "Erase a review",
    label: "Its link or id",
    hint: "Copy the link from the review’s page.",
    find: findReview,
  },
];

/** @param {typeof SUBJECTS[number]} kind @param {() => unknown} changed */
export function openEraseDialog({ title, label, hint, find }, changed) {
  const input = h("input", { ...AS_TYPED, name: "sought", required: true, autofocus: true });

  /** @param {Record<string, string>} fields */
  async function submit({ sought }) {
    const text = sought.trim();
    // A filter that is empty would find everyone's reviews.
    if (!text) throw new Error(`${label} is missing.`);
    const subject = await find(text);
    closed.addEventListener("abort", () => setTimeout(confirmErasure, 0, subject, changed));
  }
  const body = labelled(label, input, `${hint} You will see what is found before you confirm.`);
  const { closed } = openDialog({ title, body, action: "Continue", submit, onlyReads: true });
}
