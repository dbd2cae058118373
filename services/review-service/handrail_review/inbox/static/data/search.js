// Finding words in reviews that the page holds, as the review service finds them in its own.

import { agentOf, titleOf } from "./reviews.js";

const SEARCHED = [
  ...["node_exec_id", "node_id", "user_id", "graph_id", "graph_exec_id", "policy"],
  ...["instructions", "payload", "original_payload", "context"],
];

/** @type {WeakMap<object, string>} */
const texts = new WeakMap();

/** Letter case, and the ways of typing one letter or space, make no difference. @param {string} text */
export const folded = (text) => text.normalize("NFKC").toLowerCase();

/** @param {unknown} value @returns {string} */
const flat = (value) =>
  value instanceof Map || Array.isArray(value)
    ? [...value].map(flat).join("\n")
    : String(value ?? "");

/** @param {any} review */
export function textOf(review) {
  let text = texts.get(review);
  if (text === undefined) {
    const voters = review.votes.map((/** @type {any} */ vote) => [vote.user_id, vote.name]);
    const fields = SEARCHED.map((name) => review[name]);
    text = folded(flat([titleOf(review), agentOf(review), voters, fields]));
    texts.set(review, text);
  }
  return text;
}

/** A test of whether a folded text has all the words of `typed`, in any order. @param {string} typed */
export function hasAllOf(typed) {
  const words = folded(typed).split(/\s+/);
  return (/** @type {string} */ text) => words.every((word) => text.includes(word));
}
