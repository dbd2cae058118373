// Deciding the selected reviews.

import { openDialog } from "../base/dialog.js";
import { count, h } from "../base/dom.js";
import { notice, toast } from "../base/widgets.js";
import { followBudgets, OverBudget } from "../budgets/of-review.js";
import { draftOf, dropDraft, hasUnsentEdit, keepDraft } from "../data/drafts.js";
import { hasChangedTool, isQuestion, isWaiting, reviews, titleOf } from "../data/reviews.js";
import { excerpt } from "../payload/visible.js";
import { mayRunTwice } from "../review/twice.js";
import { confirmVotes } from "./dialog.js";
import { grounds, origin, turnedDown } from "./grounds.js";

const ROWS_EACH = 30;

/** @param {any} review */
const named = (review) => [h("b", null, excerpt(titleOf(review), 80)), " · ", origin(review)];

/** Why approving `review` as it stands is not what the person means, if it is not. @param {any} review */
function needsOpening(review) {
  if (isQuestion(review)) return "It is a question. Open it to answer.";
  if (hasChangedTool(review)) return "Its tool has changed, so it cannot be approved.";
  const hasEdit = hasUnsentEdit(review.node_exec_id);
  return hasEdit && "You have changes to it that are not sent. Open it to send or discard them.";
}

/** @param {any[]} selected @param {boolean} approved @param {() => void} done */
export function confirmBulk(selected, approved, done) {
  const leftOut = approved ? selected.filter(needsOpening) : [];
  const seen = selected.filter((review) => !leftOut.includes(review));
  const reasons = leftOut.map((review) =>
    notice("warn", h("p", null, "Left out: ", named(review)), needsOpening(review)),
  );
  if (!seen.length) {
    openDialog({ title: "Nothing to approve from here", body: reasons });
    return;
  }

  const verb = approved ? "Approve" : "Reject";
  // No id holds a line break. A reason for rejecting must not come back as an approval's note.
  const draftId = `bulk\n${verb}`;
  const ids = seen.map((review) => review.node_exec_id);
  const draft = draftOf(draftId);
  const isForThese = ids.every((id) => draft.ids?.includes(id));

  function finish() {
    dropDraft(draftId);
    const waiting = seen.map((review) => reviews.get(review.node_exec_id)).filter(isWaiting).length;
    const decided = seen.length - waiting;
    toast(
      decided > 0 && `${count(decided, "request")} ${approved ? "approved" : "rejected"}. `,
      waiting > 0 && `${count(waiting, "request")} with your approval must wait for more.`,
    );
    done();
  }

  // The warning beside each may be screens away.
  const doubtful = approved ? seen.filter(mayRunTwice).length : 0;
  const caution =
    doubtful > 0 &&
    seen.length > 1 &&
    notice("warn", `${doubtful} of these may run a second time. Each is marked below.`);
  const closed = new AbortController();
  const budgets = followBudgets(approved ? seen : [], closed.signal);
  /** @param {any} review */
  const shown = (review) =>
    h(
      "div.stack.one-of-many",
      null,
      h("p", null, named(review)),
      approved ? grounds(review, { rows: ROWS_EACH, budgets }) : turnedDown(review, ROWS_EACH),
    );
  const dialog = confirmVotes({
    seen,
    approved,
    title: `${verb} ${count(seen.length, "request")}?`,
    action: `${verb} ${seen.length}`,
    above: [caution, seen.length > 1 && h(OverBudget, { feed: budgets })],
    body: [reasons, seen.map(shown)],
    note: {
      text: (isForThese && draft.note) || "",
      keep: (note) => keepDraft(draftId, { note, ids }),
    },
    nameOf: named,
    done: finish,
  });
  dialog.closed.addEventListener("abort", () => closed.abort());
}
