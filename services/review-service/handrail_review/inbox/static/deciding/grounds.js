// All that an approval rests on. Every dialog that approves shows this, for each of its reviews.

import { askedBy } from "../base/asked-by.js";
import { count, h } from "../base/dom.js";
import { useChanges } from "../base/hooks.js";
import { inWords } from "../base/names.js";
import { captioned } from "../base/widgets.js";
import { budgetsOf } from "../budgets/of-review.js";
import { agentOf, approvals, isQuestion, isWaiting, reviews, titleOf } from "../data/reviews.js";
import { consequences } from "../edit/check.js";
import { changes } from "../payload/changes.js";
import { differences } from "../payload/diff.js";
import { card } from "../payload/fields.js";
import { same } from "../payload/identity.js";
import { excerpt } from "../payload/visible.js";
import { circumstances, standingIn } from "../review/circumstances.js";
import { hasAnswer } from "../review/question.js";
import { evidence, hiddenWarning } from "../review/request.js";
import { Revised } from "../review/revised.js";

/** @import { Checked } from "../edit/check.js" */

/** Who asks, and for which action: a title is the agent's own words. @param {any} review */
export function origin(review) {
  const action = inWords(review.node_id);
  return [
    action !== titleOf(review) && ["Action: ", h("b", null, excerpt(action, 200)), " · "],
    askedBy(agentOf(review), review.user_id),
  ];
}

/** @param {any} review @param {Checked} [checked] */
export const isEdit = (review, checked) =>
  Boolean(checked) &&
  (!same(review.payload, checked?.payload) || (isQuestion(review) && !hasAnswer(review)));

/** @param {any} review @param {Checked} [checked] */
function changesTo({ original_payload: asked, payload, edit_schema: schema }, checked) {
  const mine = checked ? differences(payload, checked.payload) : [];
  const earlier = differences(asked, payload);
  return [
    mine.length > 0 &&
      captioned(
        `Your ${mine.length > 1 ? count(mine.length, "change") : "change"}`,
        changes(mine, schema),
      ),
    checked && !mine.length && h("p.muted", null, "You have changed nothing."),
    earlier.length > 0 &&
      captioned("Changed by a reviewer since the agent asked", changes(earlier, schema)),
  ];
}

/** What this approval would do. Others may approve while the dialog is open. @param {{seen: any, edit?: Checked}} props */
function Outlook({ seen, edit }) {
  const latest = useChanges(reviews).get(seen.node_exec_id);
  const isOthersDoing = latest && isWaiting(latest) && !reviews.isDeciding(seen.node_exec_id);
  const review = isOthersDoing ? latest : seen;
  const said = consequences(review, edit);
  if (approvals(review) > approvals(seen))
    said.splice(
      0,
      0,
      "Someone has approved meanwhile.",
      ...(said.length ? [] : ["Yours is the last one needed."]),
    );
  return said.length > 0 && h("p.notice.info", { role: "status" }, said.join(" "));
}

/** For a dialog that rejects or sends back. @param {any} review @param {number} [rows] */
export const turnedDown = (review, rows) => [
  standingIn(review),
  card(review.payload, review.edit_schema, rows),
];

/**
 * @param {any} review
 * @param {object} options
 * @param {Checked} [options.checked] The person's edit or answer, as the service has checked it.
 * @param {number} [options.rows] How much of a long value to show unasked.
 * @param {import("../budgets/of-review.js").BudgetsById} [options.budgets]
 */
export function grounds(review, { checked, rows, budgets }) {
  const edit = isEdit(review, checked) ? checked : undefined;
  const { payload, facts } = checked ?? review;
  const known = { facts, totals: edit?.totals ?? review.totals, context: review.context };
  const whose = edit && !edit.totals ? "before your edit" : "with this request";
  const shown = card(payload, review.edit_schema, rows);
  return [
    circumstances(review),
    h(Outlook, { seen: review, edit }),
    hiddenWarning(isQuestion(review) ? [review.original_payload, payload] : payload),
    isQuestion(review)
      ? [captioned("The question", card(review.original_payload)), captioned("Your answer", shown)]
      : [changesTo(review, checked), captioned("What will run", shown)],
    review.revises && h(Revised, { review }),
    budgetsOf(review, { shared: budgets, edit }),
    evidence(known, { rows, whose }),
  ];
}
