// The buttons under an open review.

import { h } from "../base/dom.js";
import { button } from "../base/widgets.js";
import {
  hasChangedTool,
  hasMyVote,
  isOpenToMe,
  isQuestion,
  isWaiting,
  myVote,
  needsMe,
} from "../data/reviews.js";
import { session } from "../data/session.js";
import { ending } from "./status.js";

const say = (/** @type {string} */ words) => h("p.muted", null, words);

/**
 * @param {any} review
 * @param {boolean} isEditing
 * @param {Record<"approve" | "reject" | "sendBack" | "edit" | "discard", () => unknown> & {next?: () => void}} can
 */
export function actions(review, isEditing, can) {
  const asks = isQuestion(review);
  // Each has a key, so that no button becomes another under the focus.
  const onward = can.next && button("Next review", can.next, { key: "next", shortcut: "j" });
  const label = asks ? "Answer" : isEditing ? "Review changes" : "Approve";
  const symbol = isEditing && !asks ? undefined : "check";
  const mayApprove = !hasChangedTool(review);
  const approve =
    mayApprove &&
    button(label, can.approve, {
      key: label,
      kind: "primary",
      symbol,
      shortcut: "a",
    });
  const reject = button("Reject", can.reject, { key: "reject", symbol: "cross", shortcut: "r" });
  const sendBack =
    !asks && button("Send back", can.sendBack, { key: "back", symbol: "undo", shortcut: "b" });
  const voter = myVote(review)?.on_behalf_of === session.user_id ? "Your deputy" : "You";
  const voted = `${voter} ${asks ? "answered" : "approved"}.`;
  const mayReject =
    isOpenToMe(review) || (isWaiting(review) && hasMyVote(review) && session.may_decide);

  if (isEditing) {
    const discard = button("Discard", can.discard, {
      key: "discard",
      "aria-label": "Discard changes",
    });
    return [
      isOpenToMe(review) && approve,
      mayReject && reject,
      !(asks && needsMe(review)) && discard,
    ];
  }
  if (!isWaiting(review)) return [say(`${ending(review)}.`), onward];
  if (!mayReject) return [say("Others decide this one."), onward];
  if (!isOpenToMe(review)) return [say(`${voted} It waits for a later stage.`), reject, onward];
  return [
    hasMyVote(review) ? say(`${voted} It waits for others.`) : approve,
    mayApprove &&
      review.editable &&
      button("Edit", can.edit, { key: "edit", symbol: "edit", shortcut: "e" }),
    sendBack,
    reject,
    hasMyVote(review) && onward,
  ];
}
