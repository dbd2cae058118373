// The inbox itself: what waits, and deciding several at once.

import { count, fill, h, region } from "../base/dom.js";
import { onKey } from "../base/keys.js";
import { place, settings } from "../base/router.js";
import { button, empty, searchBox, switcher, toast } from "../base/widgets.js";
import { needsMe, reviews, titleOf } from "../data/reviews.js";
import { hasAllOf, textOf } from "../data/search.js";
import { session } from "../data/session.js";
import { spelledOut } from "../payload/visible.js";
import { confirmBulk } from "./bulk.js";
import { REVIEWS } from "./review-rows.js";
import { Rows } from "./rows.js";
import { split } from "./split.js";

const EMPTY = {
  mine: ["check", "Nothing needs you", "When an agent asks for your approval, it appears here."],
  others: [
    "clock",
    "Nothing waits for others",
    "Your own requests, and those that need another approval after yours, appear here.",
  ],
  search: ["search", "No match", "Nothing that waits has these words."],
};

export function waitingPage(signal) {
  const picked = new Set();
  let [tab, words, shown] = [session.is_auditor ? "others" : "mine", "", []];

  function pick(ids) {
    picked.clear();
    for (const id of ids.slice(0, settings.maxActionItems)) picked.add(id);
    if (ids.length > picked.size)
      toast(`At most ${count(picked.size, "review")} can be decided at once.`);
    draw();
  }
  const toggle = (id) =>
    pick(picked.has(id) ? [...picked].filter((each) => each !== id) : [...picked, id]);
  const decide = (approved) => () =>
    confirmBulk(
      shown.filter((review) => picked.has(review.node_exec_id)),
      approved,
      () => pick([]),
    );

  const rows = new Rows("/", REVIEWS, {
    offers: needsMe,
    label: (review) => spelledOut(`Select ${titleOf(review).slice(0, 120)} for ${review.user_id}`),
    has: (id) => picked.has(id),
    toggle,
  });
  const all = h("input", {
    type: "checkbox",
    "aria-label": "Select all",
    onchange: () => pick(picked.size ? [] : rows.ids),
  });
  const [end, bulkBar] = [h("div"), h("div.actions")];
  const [drawEnd, drawBulk] = [region(end), region(bulkBar)];
  const tally = h("span.tally");
  const tabs = switcher(
    "Waiting for",
    { mine: "For me", others: ["For others ", tally] },
    tab,
    (chosen) => {
      tab = chosen;
      rows.scroller.scrollTop = 0;
      draw();
    },
  );
  const search = searchBox("Filter", (typed) => {
    words = typed;
    rows.scroller.scrollTop = 0;
    draw();
  });

  function draw() {
    const waiting = reviews.waiting();
    fill(tally, waiting.filter((review) => !needsMe(review)).length || null);
    // With no words too, so that each review's text is ready before the first keystroke.
    const fits = hasAllOf(words);
    shown = waiting.filter((review) => fits(textOf(review)) && needsMe(review) === (tab === "mine"));
    rows.show(shown);
    // What is out of sight is never part of a decision.
    for (const id of picked) if (tab !== "mine" || !rows.ids.includes(id)) picked.delete(id);
    view.element.classList.toggle("bare", !shown.length);
    view.element.classList.toggle("selecting", picked.size > 0);
    all.disabled = tab !== "mine" || !shown.length;
    all.checked = picked.size > 0 && picked.size === shown.length;
    all.indeterminate = picked.size > 0 && !all.checked;
    const why = words ? "search" : tab;
    const isLoading = !reviews.loaded && !reviews.error;
    const isEmpty = reviews.loaded && !reviews.error && !shown.length;
    drawEnd(`${isLoading} ${isEmpty} ${reviews.overflowing} ${why}`, () => [
      isLoading && h("p.list-end", null, "Loading…"),
      isEmpty && empty(...EMPTY[why]),
      reviews.overflowing &&
        h(
          "p.list-end",
          null,
          `Only the newest ${count(settings.maxWaiting, "review")} are loaded. Older ones appear as these are decided.`,
        ),
    ]);
    drawBulk(
      picked.size,
      () =>
        picked.size > 0 && [
          h("p", { role: "status" }, `${picked.size} selected`),
          button("Approve", decide(true), {
            kind: "primary",
            key: "a",
            "aria-label": "Approve selected",
          }),
          button("Reject", decide(false), { key: "r", "aria-label": "Reject selected" }),
        ],
    );
  }

  onKey((key) => {
    if (key !== "x" || !rows.ids.includes(place().id)) return false;
    toggle(place().id);
    return true;
  }, signal);
  rows.scroller.append(end);
  reviews.addEventListener("change", draw, { signal });
  const view = split(
    rows,
    [
      h("div.bar", null, h("h1", null, "Inbox"), h("span.push", null, tabs)),
      h("div.bar.tools.picking", null, h("label.pick", null, all), search),
      rows.scroller,
      bulkBar,
    ],
    signal,
  );
  draw();
  return view;
}
