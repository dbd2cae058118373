// For admins: the reviews that wait under an older policy, and bringing them under today's file.

import { openDialog } from "../base/dialog.js";
import { count, h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { useChanges, useLayoutEffect, useRedraw, useState } from "../base/hooks.js";
import { button, empty, notice, toast } from "../base/widgets.js";
import { api } from "../data/api.js";
import { Feed } from "../data/feed.js";
import { isLost } from "../data/http.js";
import { allPages } from "../data/pages.js";
import { reviews } from "../data/reviews.js";
import { lostError } from "../data/writes.js";
import { visible } from "../payload/visible.js";
import { changesIn, isWithin, outcomeInWords, planInWords } from "./plan.js";

/** @import { Applied } from "./plan.js" */

const EVERY_MILLISECONDS = 15_000;
// Few enough for an answer to come well within a request's patience.
const AT_ONCE = 500;

/** @param {object} body */
const ask = (body) => api("POST", "/policies/apply", { body });

/** @param {boolean} isDry @returns {Promise<Applied[]>} */
const judge = (isDry) => allPages((cursor) => ask({ dry_run: isDry, cursor, limit: AT_ONCE }));

/** @type {Feed<number> | undefined} */
let counting;

/** How many wait under an older policy. The banner and the page share it. */
function outdated() {
  const load = async () => (await ask({ dry_run: true, limit: 1 })).outdated;
  counting ??= new Feed(load, { every: EVERY_MILLISECONDS });
  return counting;
}

/** @param {number} number */
const waitInWords = (number) =>
  `${count(number, "review")} ${number === 1 ? "waits" : "wait"} under an older policy.`;

/** @param {Applied[]} seen What applying would do, as far as the person has been shown. */
function openApplyDialog(seen) {
  let redraw = () => {};

  function Plan() {
    redraw = useRedraw();
    return h("div.stack", null, planInWords(seen));
  }

  /** @param {Applied[]} latest */
  function show(latest) {
    seen = latest;
    redraw();
  }

  /** It goes review by review, so a lost answer can leave any part of it done. */
  async function findWhatIsLeft() {
    const left = await judge(true).catch(() => {
      throw lostError("Handrail did not answer, so it is not known how much was applied.");
    });
    if (left.length && (changesIn(left).length || !changesIn(seen).length)) {
      show(left);
      throw lostError("Handrail did not confirm it. This is what is still left to apply.");
    }
    return "No review is left to move or reject";
  }

  async function submit() {
    const latest = await judge(true);
    if (!isWithin(latest, seen)) {
      show(latest);
      throw new Error("This has changed since you looked, so nothing was applied. Read it again.");
    }
    try {
      const onFailure = (/** @type {Error} */ error) =>
        isLost(error) ? findWhatIsLeft() : Promise.reject(error);
      toast(await judge(false).then(outcomeInWords, onFailure));
    } finally {
      outdated().refresh();
      reviews.refresh();
    }
  }

  const body = [
    h(Plan, {}),
    h("p.muted", null, "Applying approves nothing, and cannot be undone."),
  ];
  const kind = seen.some(({ effect }) => effect === "rejected") ? "danger" : "primary";
  openDialog({ title: "Apply today’s policies?", body, action: "Apply", kind, submit });
}

function PreviewButton() {
  const [isBusy, setBusy] = useState(false);
  async function preview() {
    if (isBusy) return;
    setBusy(true);
    await judge(true).then(
      (plan) => (plan.length ? openApplyDialog(plan) : toast(waitInWords(0))),
      (error) => toast("That could not be worked out. ", visible(error.message)),
    );
    setBusy(false);
    outdated().refresh();
  }
  return button(isBusy ? "Working it out…" : "See what would move", preview);
}

export function OutdatedBanner() {
  const { value: number = 0, error } = useChanges(outdated());
  const words = h("p", null, waitInWords(number), error && " (This may be out of date.)");
  return number > 0 && notice("warn", h("div.with-action", null, words, h(PreviewButton, {})));
}

export function PoliciesView() {
  const feed = useChanges(outdated());
  useLayoutEffect(() => void feed.refresh(), []);
  const state = feed.value
    ? h(
        "div.card.padded.with-action",
        null,
        h("p", null, waitInWords(feed.value)),
        h(PreviewButton, {}),
      )
    : feed.value === 0 &&
      !feed.error &&
      empty(["check", "Nothing to apply", "No review waits under an older policy."]);
  const introduction =
    "When the file of policies changes, a review that already waits keeps its old policy. " +
    "Applying judges it by today’s file, which may move it to other reviewers or reject it.";
  return [h("p.muted", null, introduction), freshness(feed), state];
}
