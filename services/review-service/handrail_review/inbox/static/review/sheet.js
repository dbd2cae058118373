// The parts of an open review. It follows what others do, and offers what the person may do.

import { h } from "../base/dom.js";
import { useLasting, useLayoutEffect, useMemo, useRef, useState } from "../base/hooks.js";
import { Fold, section } from "../base/widgets.js";
import { budgetsOf } from "../budgets/of-review.js";
import { dropDraft, hasUnsentEdit, keepDraft } from "../data/drafts.js";
import {
  hasChangedTool,
  isOpenToMe,
  isQuestion,
  isWaiting,
  needsMe,
  reviews,
} from "../data/reviews.js";
import { readsAll } from "../data/session.js";
import { confirmDecision } from "../deciding/single.js";
import { Edit } from "../edit/edit.js";
import { Editor } from "../edit/editor.js";
import { ApprovingGrant } from "../grants/terms.js";
import { actions } from "./actions.js";
import { activity } from "./activity.js";
import { AuditTrail } from "./audit.js";
import { circumstances } from "./circumstances.js";
import { news } from "./news.js";
import { heading, lateReport, references } from "./overview.js";
import { question } from "./question.js";
import { Reach } from "./reach.js";
import { erased, evidence, Request } from "./request.js";
import { Revised } from "./revised.js";
import { stages } from "./stages.js";
import { RunSoFar } from "./timeline.js";

/** The person's edit of `review`, while they have one. A question that needs them has one at once. @param {any} review */
function useEdit(review) {
  const id = review.node_exec_id;
  const [edit, setEdit] = useState(() =>
    hasUnsentEdit(id) && !review.erased ? new Edit(review) : null,
  );
  useLayoutEffect(() => () => edit?.outlook.clear(), [edit]);
  useLayoutEffect(() => {
    edit?.follow(review);
    if (review.erased) dropDraft(id);
    if (edit && (review.erased || !(isOpenToMe(review) || edit.hasChanges))) setEdit(null);
    if (!edit && isQuestion(review) && needsMe(review)) setEdit(new Edit(review));
  }, [review, edit]);
  return /** @type {const} */ ([review.erased ? null : edit, setEdit]);
}

/** @param {any} review @param {Edit | null} edit */
function content(review, edit) {
  const asked = isQuestion(review)
    ? question(review, Boolean(edit))
    : !edit && h(Request, { review });
  return h(
    "div.sheet",
    null,
    h("div.heading", null, heading(review)),
    h(
      "div.stack",
      null,
      circumstances(review),
      lateReport(review),
      readsAll() && isWaiting(review) && h(Reach, { review }),
    ),
    review.revises && !review.erased && h(Revised, { review }),
    h("div.stack.request", null, review.erased ? erased() : asked),
    edit && h(Editor, { edit }),
    h(
      "div.stack.request",
      null,
      budgetsOf(review),
      evidence(review),
      review.grant_id && h(ApprovingGrant, { id: review.grant_id }),
    ),
    h("div.stack.request", null, stages(review), section("Activity", activity(review))),
    h(RunSoFar, { id: review }),
    references(review),
    readsAll() &&
      h(Fold, {
        title: "Audit trail",
        content: h(AuditTrail, { key: review.erased, id: review.node_exec_id }),
      }),
  );
}

/** @param {{review: any, next?: () => void, isGone: boolean}} props */
export function Sheet({ review: latest, next, isGone }) {
  const id = latest.node_exec_id;
  // While this person's vote is under way, a change may be their own doing, and is no news yet.
  const settled = useRef(latest);
  if (!reviews.isDeciding(id)) settled.current = latest;
  const review = settled.current;
  // The review as they opened it, or last acted on it.
  const [known, setKnown] = useState(review);
  const [edit, setEdit] = useEdit(review);
  const [body, isChecking] = [useRef(), useRef(false)];
  const signal = useLasting((signal) => signal, []);

  function closeEditor() {
    setEdit(null);
    setKnown(reviews.get(id) ?? review);
    // A dialog that is about to close would take the focus back.
    setTimeout(
      () =>
        signal.aborted ||
        document.querySelector("dialog[open]") ||
        body.current.querySelector("h2").focus({ preventScroll: true }),
    );
  }

  function discard() {
    if (isWaiting(review)) keepDraft(id, { edit: undefined });
    else dropDraft(id);
    closeEditor();
  }

  async function approve() {
    if (isChecking.current || hasChangedTool(review)) return;
    isChecking.current = true;
    const checked = await edit?.checked();
    isChecking.current = false;
    const isInterrupted = signal.aborted || document.querySelector("dialog[open]");
    if (checked !== null && !isInterrupted)
      confirmDecision(review, "approve", { checked, done: closeEditor, signal });
  }

  /** @param {KeyboardEvent} event */
  function onkeydown(event) {
    if (event.key !== "Enter" || !(event.ctrlKey || event.metaKey) || !edit || !isOpenToMe(review))
      return;
    event.preventDefault();
    approve();
  }

  // The news, or a colleague's new rows, must not push the field that is being typed in out of view.
  useLayoutEffect(() => {
    const frame = requestAnimationFrame(() =>
      body.current.querySelector(".editor :focus")?.scrollIntoView({ block: "nearest" }),
    );
    return () => cancelAnimationFrame(frame);
  }, [review.digest, review.status]);

  const can = {
    approve,
    discard,
    next,
    reject: () => confirmDecision(review, "reject", { done: closeEditor, signal }),
    sendBack: () => confirmDecision(review, "sendBack", { done: closeEditor, signal }),
    edit: () => setEdit(new Edit(review, { isAskedFor: true })),
  };
  const told = useMemo(() => news(review, known, edit), [review, known, edit]);
  return [
    // Outside what scrolls, so that it is in view wherever the person is.
    h(
      "div.news",
      { tabindex: 0, role: "group", "aria-label": "What has happened meanwhile" },
      told,
    ),
    h(
      "div.scroller",
      { tabindex: 0, ref: body, onkeydown },
      useMemo(() => content(review, edit), [review, edit]),
    ),
    h(
      "div.actions",
      null,
      isGone
        ? h("p.muted", null, "This review is no longer open to you.")
        : actions(review, Boolean(edit), can),
    ),
  ];
}
