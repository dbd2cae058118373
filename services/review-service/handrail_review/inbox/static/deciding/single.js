// Deciding the review that is open.

import { h } from "../base/dom.js";
import { toast } from "../base/widgets.js";
import { draftOf, dropDraft, keepDraft } from "../data/drafts.js";
import { hasMyVote, isQuestion, isWaiting, reviews, titleOf } from "../data/reviews.js";
import { excerpt } from "../payload/visible.js";
import { confirmVotes } from "./dialog.js";
import { grounds, isEdit, origin, turnedDown } from "./grounds.js";
import { standingApproval } from "./standing.js";

/** @type {Record<string, string>} */
const DONE = {
  Answer: "Answered",
  Approve: "Approved",
  Reject: "Rejected",
  "Send back": "Sent back",
};

/** @param {any} review @param {string} verb */
function said(review, verb) {
  if (!isWaiting(review)) return DONE[verb];
  const noun = verb === "Answer" ? "answer" : hasMyVote(review) ? "approval" : "edit";
  const rest = hasMyVote(review) ? "More approvals are needed." : "Others must approve it.";
  return `Your ${noun} is recorded. ${rest}`;
}

/**
 * @param {any} review
 * @param {"approve" | "reject" | "sendBack"} decision
 * @param {{checked?: import("../edit/check.js").Checked, done: () => void, signal: AbortSignal}} options
 */
export function confirmDecision(review, decision, { checked, done, signal }) {
  const [approved, revise] = [decision === "approve", decision === "sendBack"];
  const id = review.node_exec_id;
  const answers = approved && isQuestion(review);
  const verb = answers ? "Answer" : approved ? "Approve" : revise ? "Send back" : "Reject";
  const edits = isEdit(review, checked);
  const mayGrant = approved && review.may_grant && (!checked || checked.policy === review.policy);
  const standing = mayGrant ? standingApproval(review, (checked ?? review).payload) : null;
  // A reason for rejecting must not come back as an approval's note.
  const noteName = approved ? "note" : "reason";

  confirmVotes({
    seen: [review],
    approved,
    revise,
    signal,
    action: verb,
    title: [
      `${verb} “`,
      excerpt(titleOf(review), 80),
      edits && !answers ? "” with your changes?" : "”?",
    ],
    above: h("p.muted", null, origin(review)),
    body: approved
      ? [grounds(review, { checked }), standing?.view]
      : [
          turnedDown(review),
          draftOf(id).edit && h("p", null, "What you typed in the form is not sent."),
        ],
    note: {
      text: draftOf(id)[noteName] ?? "",
      keep: (text) => keepDraft(id, { [noteName]: text }),
    },
    nameOf: () => "This request",
    terms: (fields) => ({
      reviewed_data: edits || answers ? checked?.payload : undefined,
      ...standing?.terms(fields),
    }),
    done() {
      dropDraft(id);
      toast(said(reviews.get(id), verb));
      done();
    },
  });
}
