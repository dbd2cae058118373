// A long list, drawn a page at a time.

import { count, h } from "../base/dom.js";

/**
 * Draws the first page in `into`. The button that it returns counts the rest, and draws the next.
 * @template T
 * @param {Element} into
 * @param {T[]} items
 * @param {(item: T, index: number) => unknown} draw
 * @param {{noun: string, size: number, first?: number}} pages
 */
export function paged(into, items, draw, { noun, size, first = size }) {
  let shown = 0;
  const more = h("button.more", { type: "button", onclick: () => show(size) });

  /** @param {number} most */
  function show(most) {
    const page = items.slice(shown, shown + most).map((item, index) => draw(item, shown + index));
    shown += page.length;
    into.append(.../** @type {Node[]} */ (page.flat(Infinity).filter(Boolean)));
    more.textContent = `${count(items.length - shown, `more ${noun}`)} not shown. Show more`;
    if (shown === items.length) more.remove();
  }

  show(first);
  return shown < items.length && more;
}
