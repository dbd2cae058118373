// For admins: the reviews that wait under an older policy, and bringing them under today's file.

import { showBanner } from "../base/banners.js";
import { openDialog } from "../base/dialog.js";
import { count, fill, h, region } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { button, empty, notice, toast } from "../base/widgets.js";
import { policiesApi } from "../data/api.js";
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
const ask = (body) => policiesApi("POST", "/apply", { body });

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
  const plan = h("div.stack", null, planInWords(seen));

  /** @param {Applied[]} latest */
  function show(latest) {
    seen = latest;
    fill(plan, planInWords(seen));
  }

  /** It goes review by review, so a lost answer can leave any part of it done. */
  async function findWhatIsLeft() {
    const left = await judge(true).catch(() => {
      const words = "Handrail did not answer, so it is not known how much was applied.";
      throw lostError("unknown", `${words} It is safe to try again.`);
    });
    if (left.length && (changesIn(left).length || !changesIn(seen).length)) {
      show(left);
      const words = "Handrail did not confirm it. This is what is still left to apply.";
      throw lostError("absent", `${words} It is safe to try again.`);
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

  const body = [plan, h("p.muted", null, "Applying approves nothing, and cannot be undone.")];
  const kind = seen.some(({ effect }) => effect === "rejected") ? "danger" : "primary";
  openDialog({ title: "Apply today’s policies?", body, action: "Apply", kind, submit });
}

function previewButton() {
  const label = "See what would move";
  let isBusy = false;

  async function preview() {
    if (isBusy) return;
    isBusy = true;
    fill(control, "Working it out…");
    await judge(true).then(
      (plan) => (plan.length ? openApplyDialog(plan) : toast(waitInWords(0))),
      (error) => toast("That could not be worked out. ", visible(error.message)),
    );
    fill(control, label);
    isBusy = false;
    outdated().refresh();
  }
  const control = button(label, preview);
  return control;
}

export function watchOutdated() {
  outdated().addEventListener("change", () => {
    const { value: number = 0, error } = outdated();
    const words = [waitInWords(number), error && " (This may be out of date.)"];
    const banner = () => h("div.with-action", null, h("p", null, words), previewButton());
    showBanner("outdated", String(words), () => number > 0 && notice("warn", banner()));
  });
}

/** @param {AbortSignal} signal */
export function policiesView(signal) {
  const feed = outdated();
  const show = region(h("div"));

  function state() {
    if (feed.value)
      return h(
        "div.card.padded.with-action",
        null,
        h("p", null, waitInWords(feed.value)),
        previewButton(),
      );
    const isKnown = feed.value === 0 && !feed.error;
    return isKnown && empty("check", "Nothing to apply", "No review waits under an older policy.");
  }
  const draw = () => show(`${feed.value} ${Boolean(feed.error)}`, state);
  feed.addEventListener("change", draw, { signal });
  feed.refresh();

  const introduction =
    "When the file of policies changes, a review that already waits keeps its old policy. " +
    "Applying judges it by today’s file, which may move it to other reviewers or reject it.";
  return [h("p.muted", null, introduction), freshness(feed), draw()];
}
