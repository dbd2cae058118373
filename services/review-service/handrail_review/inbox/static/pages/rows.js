// A list of reviews. A row is rebuilt only when its review changes.

import { h } from "../base/dom.js";
import { icon } from "../base/icons.js";
import { link, reviewPath } from "../base/router.js";
import { ago, timeLeft } from "../base/time.js";
import { avatar, badge } from "../base/widgets.js";
import { approvals, isWaiting, titleOf } from "../data/reviews.js";
import { summary } from "../payload/fields.js";
import { excerpt, spelledOut, visible } from "../payload/visible.js";
import { reviewStatus } from "../review/status.js";

function row(review, page, box) {
  const [tone, symbol, words] = reviewStatus(review);
  const waiting = isWaiting(review);
  const content = [
    h(
      "span.line",
      null,
      h("span.title.clipped", null, excerpt(titleOf(review), 120)),
      h("span.push", null, ago(review.created_at)),
    ),
    h("span.summary.clipped", null, summary(review.payload)),
    h(
      "span.line",
      null,
      avatar(review.user_id),
      h("span.clipped", null, visible(review.user_id)),
      waiting &&
        review.quorum > 1 &&
        badge(
          approvals(review) ? "good" : "neutral",
          "check",
          `${approvals(review)} of ${review.quorum}`,
        ),
      h("span.push", null, waiting ? review.expires_at && timeLeft(review.expires_at) : words),
    ),
  ];
  return h(
    "li.row",
    null,
    box ? h("label.pick", null, box) : h(`span.pick.status.${tone}`, null, icon(symbol)),
    link("a", reviewPath(review.node_exec_id), { page, tabindex: -1 }, content),
  );
}

export class Rows {
  element = h("ul.rows");
  ids = [];
  #rows = new Map();
  #current = null;

  /** `picker`, if given, has `offers(review)`, `has(id)` and `toggle(id)`. */
  constructor(page, picker) {
    this.page = page;
    this.picker = picker;
  }

  show(list) {
    const old = this.#rows;
    this.ids = list.map((review) => review.node_exec_id);
    this.#rows = new Map(
      list.map((review) => {
        const kept = old.get(review.node_exec_id);
        return [review.node_exec_id, kept?.review === review ? kept : this.#build(review)];
      }),
    );
    for (const [id, entry] of old) if (this.#rows.get(id) !== entry) entry.element.remove();
    let place = this.element.firstChild;
    for (const { element } of this.#rows.values()) {
      if (element === place) place = place.nextSibling;
      else this.element.insertBefore(element, place);
    }
    this.mark(this.#current);
  }

  /** Show which row is open and which are picked. Tab stops at one row; arrows reach the rest. */
  mark(current) {
    this.#current = current;
    const stop = this.#rows.has(current) ? current : this.ids[0];
    for (const [id, entry] of this.#rows) {
      const { element, anchor, box } = entry;
      const marks = [id === stop, id === current, Boolean(box) && this.picker.has(id)];
      // Touching only the rows that change is what keeps a long list quick.
      if (marks.every((mark, index) => mark === entry.marks[index])) continue;
      entry.marks = marks;
      for (const each of [anchor, box]) each?.setAttribute("tabindex", id === stop ? 0 : -1);
      anchor.setAttribute("aria-current", String(id === current));
      element.classList.toggle("current", id === current);
      if (box) box.checked = this.picker.has(id);
    }
  }

  focus(id) {
    this.#rows.get(id).anchor.focus({ preventScroll: true });
    this.#rows.get(id).element.scrollIntoView({ block: "nearest" });
  }

  #build(review) {
    const label = spelledOut(`Select ${titleOf(review).slice(0, 120)} for ${review.user_id}`);
    const onchange = () => {
      this.picker.toggle(review.node_exec_id);
      // The picker may have refused one more.
      box.checked = this.picker.has(review.node_exec_id);
    };
    // Without autocomplete off, the browser saves every box's state at each change of address.
    const properties = {
      type: "checkbox",
      autocomplete: "off",
      tabindex: -1,
      "aria-label": label,
      onchange,
    };
    const box = this.picker?.offers(review) ? h("input", properties) : null;
    const element = row(review, this.page, box);
    return { review, element, box, anchor: element.lastChild, marks: [false, false, false] };
  }
}
