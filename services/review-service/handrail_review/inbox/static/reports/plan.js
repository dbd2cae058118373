// What applying today's policies would do, or did, in words.

import { count, figure, h } from "../base/dom.js";
import { badge } from "../base/widgets.js";
import { reviews } from "../data/reviews.js";
import { visible } from "../payload/visible.js";
import { reviewSample } from "../review/sample.js";

/**
 * @typedef {object} Applied
 * @property {string} node_exec_id
 * @property {keyof typeof EFFECTS} effect
 * @property {string | null} previous_policy
 * @property {string | null} policy
 * @property {number} voided_votes
 */

const EFFECTS = {
  rejected: { tone: "bad", symbol: "rejected", words: "Rejected" },
  moved: { tone: "info", symbol: "arrow", words: "Moved" },
  kept: { tone: "neutral", symbol: "clock", words: "Kept" },
};

/** @param {Applied[]} plan */
export const changesIn = (plan) => plan.filter(({ effect }) => effect !== "kept");

/** Whether `plan` changes nothing that `seen` did not. @param {Applied[]} plan @param {Applied[]} seen */
export function isWithin(plan, seen) {
  const known = new Set(seen.map((each) => JSON.stringify(each)));
  return changesIn(plan).every((each) => known.has(JSON.stringify(each)));
}

/** @param {string | null} policy */
const named = (policy) => (policy ? h("b", null, visible(policy)) : "no policy");

/** @param {Applied} first @param {Applied[]} alike */
function sentence({ effect, previous_policy: previous, policy }, alike) {
  const some = count(alike.length, "review");
  if (effect === "rejected")
    return [some, " under ", named(previous), " will be rejected by ", named(policy), "."];
  if (effect === "kept")
    return [some, " will go on waiting under ", named(policy), ", with any votes."];
  const voided = alike.reduce((sum, each) => sum + each.voided_votes, 0);
  const where =
    previous === policy
      ? [" will start again under today’s ", named(policy)]
      : [" will move from ", named(previous), " to ", named(policy)];
  return [some, where, voided ? `, and ${count(voided, "vote")} will be void.` : "."];
}

/** The gravest first, with the reviews that meet the same end together. @param {Applied[]} plan */
export function planInWords(plan) {
  const rank = (/** @type {Applied} */ { effect }) => Object.keys(EFFECTS).indexOf(effect);
  const groups = Map.groupBy(
    plan.toSorted((a, b) => rank(a) - rank(b)),
    (each) => JSON.stringify([each.effect, each.previous_policy, each.policy]),
  );
  return [...groups.values()].map((alike) => {
    const first = /** @type {Applied} */ (alike[0]);
    const { tone, symbol, words } = EFFECTS[first.effect];
    const known = alike.map((each) => reviews.get(each.node_exec_id)).filter(Boolean);
    return h(
      "div.effect",
      null,
      h("p", null, badge(tone, symbol, words), " ", sentence(first, alike)),
      first.effect !== "kept" && known.length > 0 && reviewSample(known, alike.length),
    );
  });
}

/** @param {Applied[]} done */
export function outcomeInWords(done) {
  const counts = Object.keys(EFFECTS).flatMap((effect) => {
    const number = done.filter((each) => each.effect === effect).length;
    return number ? `${figure(number)} ${effect}` : [];
  });
  return `Applied: ${counts.join(", ") || "nothing was left to change"}`;
}
