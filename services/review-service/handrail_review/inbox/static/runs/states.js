// How a step and a run stand, as `[tone, icon, words]`.

import { agentOf, isQuestion, reviews } from "../data/reviews.js";
import { outcomeOf, RUN_STATUSES, reviewStatus } from "../review/status.js";

export const UNKNOWN = ["warn", "question", "Outcome unknown"];
export const ENDED = ["COMPLETED", "FAILED", "TERMINATED"];
const APPROVED = ["neutral", "clock", "Approved"];
const ANSWERED = ["neutral", "clock", "Answered"];

/** @type {Record<string, string[]>} */
const STATES = RUN_STATUSES;
/** @type {Record<string, string[] | undefined>} */
const BY_OUTCOME = {
  dispatched: STATES.RUNNING,
  succeeded: STATES.COMPLETED,
  failed: STATES.FAILED,
  cancelled: STATES.TERMINATED,
  unknown: UNKNOWN,
};
// A session of tool calls stands as the first of these that one of its calls does.
const PRESSING = [STATES.REVIEW, STATES.RUNNING, STATES.QUEUED, APPROVED, ANSWERED, UNKNOWN];

/** @param {string} status @returns {string[]} */
export const stateOf = (status) => STATES[status] ?? ["neutral", "question", status];

/** @param {any} run */
export const runTitle = (run) => agentOf(run) ?? "Tool calls";

/** A session of tool calls has no event of its own, and can always go on. @param {any} run */
export const hasEnded = (run) => Boolean(run.event_type) && ENDED.includes(run.status);

/** The review that a step waited for, if this person may read it. @param {any} step */
export function reviewOf(step) {
  const review = reviews.get(step.node_exec_id);
  const isIts = review?.graph_exec_id === step.graph_exec_id && review?.user_id === step.user_id;
  return isIts ? review : null;
}

/** An event's status has no word for unknown, or for a rejection. @param {any} step @returns {string[]} */
export function stepState(step) {
  const review = reviewOf(step);
  const outcome = review && outcomeOf(review);
  // A tool's events say when its call is settled, which may be before its review does.
  if ((step.operation_status ?? outcome) === "unknown") return UNKNOWN;
  if (!review || step.status === "COMPLETED") return stateOf(step.status);
  if (review.status === "REJECTED") return reviewStatus(review);
  if (review.status === "WAITING") return stateOf(step.status);
  // The tool runner's events are never behind its reports.
  const isBehind = !step.operation_status && outcome !== "dispatched";
  if (step.status === "REVIEW")
    return BY_OUTCOME[outcome] ?? (isQuestion(review) ? ANSWERED : APPROVED);
  return (isBehind && BY_OUTCOME[outcome]) || stateOf(step.status);
}

/** One state, or two if it goes on after an unknown outcome. @param {any} run @param {string[][]} ofSteps */
export function runStates(run, ofSteps) {
  const present = new Set(ofSteps);
  const hasOwnEvent = Boolean(run.event_type);
  const pressing = PRESSING.find((state) => present.has(state));
  // A session whose waiting call was rejected has heard no more, but no longer waits.
  const settled = stateOf(run.status === "REVIEW" ? "TERMINATED" : run.status);
  const own = hasOwnEvent ? stateOf(run.status) : (pressing ?? settled);
  if (!(run.outcome_unknown || present.has(UNKNOWN))) return [own];
  // "Failed" invites a second try, and "Finished" hides that one may be needed.
  return own === UNKNOWN || ENDED.some((status) => STATES[status] === own)
    ? [UNKNOWN]
    : [own, UNKNOWN];
}
