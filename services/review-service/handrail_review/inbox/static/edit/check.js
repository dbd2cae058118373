// Asking the service what it makes of an edit, and putting its answer in a reviewer's words.

import { count } from "../base/dom.js";
import { isDots } from "../base/router.js";
import { reviewApi } from "../data/api.js";
import { approvals, isQuestion } from "../data/reviews.js";
import { isContainer } from "../payload/json.js";
import { spelledOut } from "../payload/visible.js";

/**
 * @typedef {{payload: unknown, facts: any, totals?: any, makes_unknown?: string[], policy: string | null, quorum: number}} Checked
 * @typedef {object} Cause Something that is wrong with an edit.
 * @property {string} field Such as `lines.0.sku`, or "" for the whole.
 * @property {string} words
 * @property {boolean} [isOwn] The page has found it, and not the service.
 */

const PREAMBLE =
  /^ (does not meet its edit_schema|cannot run in .*? as it is): (Invalid arguments: )?/s;
const KINDS = new Map([
  ["string", "text"],
  ["number", "a number"],
  ["integer", "a whole number"],
  ["boolean", "yes or no"],
  ["array", "a list"],
  ["object", "a set of fields"],
  ["null", "empty"],
]);
/** @type {[RegExp, string][]} */
const PLAINER = [
  [/^('.*' is a required property|Field required)$/s, "Fill this in"],
  [/^(Decimal input|Input|String|List|Value) should /, "This must "],
  [/ (does not )?match (the )?pattern (.*)/s, " $1have the form that is needed ($3)"],
  [/^is denied by policy (.*?)(\. The total .*)?$/s, "The policy “$1” does not allow this$2"],
  [/^rounds an integer to a double.*?: (.*?)\. Leave out.*/s, "This looks rounded: $1"],
];

/** @param {any} review @param {unknown} value @returns {Promise<Checked>} */
export async function checkEdit(review, value) {
  const { node_exec_id: id, facts, policy, quorum } = review;
  // No address can name such a review, so only its vote is checked.
  if (isDots(id)) return { payload: value, facts, policy, quorum };
  const body = { reviewed_data: value };
  return reviewApi("POST", `/items/${encodeURIComponent(id)}/check`, { body });
}

/** @param {any} error */
export const isRefusal = (error) => ["invalid_edit", "edit_denied"].includes(error.code);

/** @param {string} message */
function plainer(message) {
  const words = PLAINER.reduce((text, [from, to]) => text.replace(from, to), message).replace(
    / is not of type (.*)$/,
    (_, kinds) => ` is not ${kinds.replace(/'(\w+)'/g, kindInWords)}`,
  );
  return /[.?!]$/.test(words) ? words : `${words}.`;
}

/** @param {string} quoted @param {string} kind */
const kindInWords = (quoted, kind) => KINDS.get(kind) ?? quoted;

/** @param {any} value @returns {string[]} */
const fieldNames = (value) =>
  isContainer(value)
    ? [...value.entries()].flatMap(([key, part]) => [
        `${key}`,
        ...fieldNames(part).map((name) => `${key}.${name}`),
      ])
    : [];

/** @param {any} review @param {Error} refusal @param {unknown} value What was refused. @returns {Cause[]} */
export function causesOf(review, refusal, value) {
  const isField = (/** @type {string} */ name) =>
    !/\s/.test(name) || fieldNames(value).includes(name);
  const all = refusal.message
    .replace(`The edit of review ${review.node_exec_id}`, "")
    .replace(PREAMBLE, "")
    .trim();
  /** @type {Cause[]} */
  const found = [];
  for (const part of all.split("; ")) {
    const [, field, words] = part.match(/^(.+?): (.*)$/s) ?? [];
    if (field && isField(field)) found.push({ field, words });
    else if (found.length) found[found.length - 1].words += `; ${part}`;
    else found.push({ field: "", words: part });
  }
  return found.map(({ field, words }) => ({ field, words: plainer(words) }));
}

/**
 * What this person's approval would do, in sentences.
 * @param {any} review
 * @param {Checked} [edit]
 */
export function consequences(review, edit) {
  const given = approvals(review);
  const subject = isQuestion(review) ? "Another answer" : "Your edit";
  const voids = edit && given > 0 && `${subject} sets the earlier approvals aside.`;
  if (edit && (edit.policy !== review.policy || edit.quorum !== review.quorum)) {
    const policy = `the policy “${spelledOut(edit.policy ?? "")}”`;
    const moves = `Your edit moves this to ${policy}, which needs ${count(edit.quorum, "approval")}.`;
    return [moves, "Yours counts only if that policy asks you.", voids].filter(Boolean);
  }
  if (edit && review.stage > 1)
    return [`${subject} sets the earlier approvals aside, and starts again at the first stage.`];
  const missing = review.quorum - (edit ? 0 : given) - 1;
  const needs = missing > 0 && `After yours, it needs ${count(missing, "more approval")}.`;
  return [voids, needs].filter(Boolean);
}

/** @param {Cause} cause */
export const causeInWords = ({ field, words }) => (field ? `${field}: ${words}` : words);
