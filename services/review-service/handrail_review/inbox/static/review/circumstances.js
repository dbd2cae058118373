// What a person must know of a request besides its payload. Its page and every dialog show it.

import { whom } from "../base/asked-by.js";
import { h } from "../base/dom.js";
import { link, runPath } from "../base/router.js";
import { ago } from "../base/time.js";
import { badge, notice } from "../base/widgets.js";
import { hasChangedTool, isWaiting, needsMe } from "../data/reviews.js";
import { excerpt, keyName, visible } from "../payload/visible.js";
import { twiceBadge, twiceWarnings } from "./twice.js";

/** @param {unknown[]} content */
const remark = (...content) => h("div.notice.info", null, h("p", null, content));

/** @param {any} review */
const toolWarning = (review) =>
  hasChangedTool(review) &&
  notice(
    "bad",
    h("b", null, "The tool has changed, so this cannot be approved. "),
    "It might no longer do what is shown here. Reject it, and the agent can ask again. ",
    "It is withdrawn an hour after the change (",
    ago(review.tool_changed_at),
    "), unless the earlier tool comes back.",
  );

/** @param {any} mark @param {any} review */
function setter({ node_id: node, graph_exec_id: run, set_at: at }, { graph_exec_id, user_id }) {
  if (node === null) return "It counts as set, since Handrail could not read the marks.";
  const here = link("a", runPath({ graph_exec_id, user_id }), {}, "this run");
  const elsewhere = run ? ["another run, ", excerpt(run, 60)] : "a call with no session";
  return [
    ["Set by a call of ", h("code", null, excerpt(node, 120)), at && [" ", ago(at)]],
    [", in ", run === graph_exec_id ? here : elsewhere, "."],
  ];
}

/** @param {any} review */
const marks = (review) =>
  review.marks?.length > 0 &&
  notice(
    "warn",
    review.marks.map((/** @type {any} */ mark) =>
      h("p", null, h("b", null, "Marked “", keyName(mark.name), "”. "), setter(mark, review)),
    ),
    isWaiting(review) && h("p", null, "What the agent read there may have steered this request."),
  );

/** @param {any} review */
const account = ({ connection, user_id: owner }) =>
  connection &&
  remark(
    "It acts with the account ",
    connection.account && [h("b", null, visible(connection.account)), " "],
    ["that ", whom(owner), " connected to ", h("b", null, visible(connection.name)), "."],
  );

/** @param {any} review */
export const standingIn = (review) =>
  needsMe(review) &&
  review.stands_in_for &&
  remark(
    "You decide in the place of ",
    h("b", null, whom(review.stands_in_for)),
    ", as their deputy.",
  );

/** @param {any} review */
export const circumstances = (review) => [
  toolWarning(review),
  twiceWarnings(review),
  marks(review),
  account(review),
  standingIn(review),
];

/** The gravest, for a row of a list. @param {any} review */
export const warningBadge = (review) =>
  hasChangedTool(review)
    ? h("span.line", null, badge("bad", "warning", "The tool has changed"))
    : twiceBadge(review);
