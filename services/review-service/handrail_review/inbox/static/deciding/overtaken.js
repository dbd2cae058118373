// Whether a review is still what a dialog shows.

import { fingerprint } from "../data/feed.js";
import { hasChangedTool, isWaiting, reviews } from "../data/reviews.js";
import { same } from "../payload/identity.js";
import { spelledOut } from "../payload/visible.js";
import { ending } from "../review/status.js";

const LOOK_AGAIN = "Close this and look again.";
const LONGEST_REASON = 200;

/** @param {any} review */
function ended(review) {
  const reason = review.resolution !== "reviewer" && review.review_message;
  const why = reason ? `: ${spelledOut(reason.slice(0, LONGEST_REASON)).replace(/\.$/, "")}` : "";
  return `has ended. ${ending(review)}${why}.`;
}

/** Why `seen` can no longer be decided as it is shown, if it cannot. @param {any} seen @param {boolean} approves */
export function overtaken(seen, approves) {
  const current = reviews.get(seen.node_exec_id);
  if (!current) return "is no longer waiting.";
  if (!isWaiting(current)) return ended(current);
  if (current.digest !== seen.digest) return `was changed by someone else. ${LOOK_AGAIN}`;
  if (current.may_have_run && !seen.may_have_run) return `may already have run. ${LOOK_AGAIN}`;
  if (approves && hasChangedTool(current)) return "cannot be approved, since its tool has changed.";
  if (approves && fingerprint(current.marks) !== fingerprint(seen.marks))
    return `has been marked. ${LOOK_AGAIN}`;
  if (current.stands_in_for !== seen.stands_in_for)
    return `is no longer yours to decide in the same role. ${LOOK_AGAIN}`;
  const hasMoved = current.policy !== seen.policy || (seen.may_decide && !current.may_decide);
  if (hasMoved) return `has moved on to another stage or policy. ${LOOK_AGAIN}`;
  const isAsShown = same(current.facts, seen.facts) && same(current.totals, seen.totals);
  return !isAsShown && `has new facts or totals. ${LOOK_AGAIN}`;
}
