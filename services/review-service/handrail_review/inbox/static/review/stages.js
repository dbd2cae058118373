// Who decides a review: those who have, those who are asked now, and those who come later.

import { whom } from "../base/asked-by.js";
import { count, h, joined } from "../base/dom.js";
import { person, section } from "../base/widgets.js";
import { isWaiting } from "../data/reviews.js";
import { visible } from "../payload/visible.js";
import { step } from "./status.js";

/** `group:finance` or `user:ann`. @param {string} principal */
function named(principal) {
  const name = principal.slice(principal.indexOf(":") + 1);
  if (principal.startsWith("group:")) return ["the ", visible(name), " group"];
  return whom(name);
}

/** Nothing, where the person may not know. @param {{reviewers: string[]}} [stage] */
export const panel = (stage) =>
  stage?.reviewers.length ? joined(stage.reviewers.map(named), " or ") : null;

/** @param {any} review */
export function stages(review) {
  if (!(review.stages?.length > 1) || review.resolution === "policy") return null;
  const approved = review.votes.filter((/** @type {any} */ vote) => vote.approved);
  const steps = review.stages.map((/** @type {any} */ stage, /** @type {number} */ index) => {
    // Approvals fill the stages in order.
    const given = approved.splice(0, stage.quorum);
    const voters = given.map((/** @type {any} */ vote) =>
      vote.user_id
        ? [person(vote), vote.on_behalf_of && [" for ", whom(vote.on_behalf_of)]]
        : "a reviewer",
    );
    const what = [
      h("b", null, count(stage.quorum, "approval"), panel(stage) && [" from ", panel(stage)]),
      given.length > 0 && h("p.muted", null, "Approved by ", joined(voters, " and ")),
    ];
    const [look, words] = standing(review, index + 1, given.length === stage.quorum);
    return step(look, what, h("span.hint", null, words));
  });
  return section("Who decides", h("ol.steps.stages", null, steps));
}

/** @param {any} review @param {number} stage @param {boolean} isDone */
function standing(review, stage, isDone) {
  if (isDone) return [["good", "approved"], "Done"];
  if (!isWaiting(review))
    return [["neutral", "stopped"], stage === review.stage ? "Ended here" : "Not reached"];
  if (stage === review.stage) return [["warn", "clock"], "Now"];
  return [["neutral", "arrow"], stage === review.stage + 1 ? "Next" : "Later"];
}
