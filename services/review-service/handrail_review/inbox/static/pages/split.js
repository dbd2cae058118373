// A list beside the review or run that is open.

import { h } from "../base/dom.js";
import { onKey } from "../base/keys.js";
import { go } from "../base/router.js";
import { empty } from "../base/widgets.js";

const STEPS = new Map([
  ["j", 1],
  ["k", -1],
  ["arrowdown", 1],
  ["arrowup", -1],
]);

export function split(rows, listParts, signal) {
  const nothingOpen = () => h("div.pane.nothing-open", null, empty(...rows.kind.nothingOpen));
  const element = h("div.split", null, h("div.pane", null, listParts), nothingOpen());
  let [current, closing] = [null, null];
  // A review leaves the list once decided; the next is then the one that took its place.
  let lastIndex = 0;

  function neighbour(step) {
    const index = rows.ids.indexOf(current);
    if (index === -1)
      return rows.ids[Math.max(0, Math.min(lastIndex + Math.min(step, 0), rows.ids.length - 1))];
    lastIndex = index;
    return rows.ids[index + step];
  }

  function move(step) {
    const id = neighbour(step);
    if (id === undefined) return;
    go(rows.pathOf(id), { page: rows.page, replace: current !== null });
    rows.focus(id);
  }

  onKey((key) => {
    if (!STEPS.has(key) || (key.length > 1 && !rows.element.contains(document.activeElement)))
      return false;
    move(STEPS.get(key));
    return true;
  }, signal);
  signal.addEventListener("abort", () => closing?.abort());

  function open(id) {
    if (id === current) return;
    closing?.abort();
    [current, closing] = [id, new AbortController()];
    lastIndex = Math.max(0, rows.ids.indexOf(id));
    const options = {
      back: rows.page,
      next: () => move(1),
      hasNext: () => neighbour(1) !== undefined,
      signal: closing.signal,
    };
    element.lastChild.replaceWith(id === null ? nothingOpen() : rows.kind.detail(id, options));
    element.classList.toggle("open", id !== null);
    rows.mark(id);
  }

  return { element, open };
}
