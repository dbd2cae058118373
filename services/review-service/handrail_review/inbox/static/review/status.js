// The states of reviews and runs, in a reviewer's words: `[tone, icon, words]`.

import { h } from "../base/dom.js";
import { icon } from "../base/icons.js";
import { spelledOut } from "../payload/visible.js";

export function reviewStatus({ status, resolution, kind, revise }) {
  if (status === "WAITING") return ["warn", "clock", "Waiting"];
  if (status === "APPROVED") return ["good", "approved", kind === "question" ? "Answered" : "Approved"];
  if (resolution === "expired") return ["neutral", "stopped", "Expired"];
  if (resolution === "cancelled") return ["neutral", "stopped", "Cancelled"];
  if (revise) return ["info", "undo", "Sent back"];
  return ["bad", "rejected", "Rejected"];
}

export const OUTCOMES = {
  dispatched: ["info", "running", "Being carried out"],
  succeeded: ["good", "approved", "Carried out"],
  failed: ["bad", "rejected", "It failed"],
  cancelled: ["neutral", "stopped", "Cancelled before it was carried out"],
  unknown: ["warn", "question", "It is not known whether it was carried out"],
};

export const OVERDUE = "The agent took the approval, and has not reported for 15 minutes";

/** An overdue report leaves the outcome unknown, whatever was reported before it. */
export const outcomeOf = (review) => (review.outcome_unknown ? "unknown" : review.outcome?.status);

export const isOverdue = (review) => review.outcome_unknown && review.outcome?.status !== "unknown";

export const RUN_STATUSES = {
  INCOMPLETE: ["neutral", "clock", "Not started"],
  QUEUED: ["neutral", "clock", "Queued"],
  RUNNING: ["info", "running", "Running"],
  REVIEW: ["warn", "clock", "Waiting for review"],
  COMPLETED: ["good", "approved", "Finished"],
  FAILED: ["bad", "rejected", "Failed"],
  TERMINATED: ["neutral", "stopped", "Stopped"],
};

const AUTOMATIC = {
  grant: "Approved by a standing approval",
  expired: "Time ran out, so it was rejected",
  cancelled: "The request was withdrawn",
};
const CANCELLED_BY = {
  stop: "A stop withdrew the request",
  erasure: "An erasure withdrew the request",
  owner: "The person it was for withdrew the request",
};

const named = (id, name) => spelledOut(name && name !== id ? `${name} (${id})` : id);
const inPlaceOf = ({ on_behalf_of: id, on_behalf_of_name: name }) =>
  id ? ` in the place of ${named(id, name)}` : "";

/** One sentence on how a review ended. */
export function ending(review) {
  const isApproved = review.status === "APPROVED";
  const verb = isApproved || review.revise ? reviewStatus(review)[2] : "Rejected";
  if (review.resolution === "policy") return `${verb} by policy`;
  if (CANCELLED_BY[review.cancelled_by]) return CANCELLED_BY[review.cancelled_by];
  const names = review.votes
    .filter((vote) => vote.user_id && vote.approved === isApproved)
    .map((vote) => named(vote.user_id, vote.name) + inPlaceOf(vote));
  return AUTOMATIC[review.resolution] ?? `${verb} by ${names.join(" and ") || "a reviewer"}`;
}

/** One entry of a list of what happened. */
export const step = ([tone, symbol], content, time, properties) =>
  h(`li.${tone}`, properties, icon(symbol), h("div", null, content), time);
