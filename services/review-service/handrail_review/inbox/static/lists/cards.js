// Lists that are fetched a page at a time, and kept current.

import { h } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { button, empty } from "../base/widgets.js";

/**
 * What follows the items.
 * @param {import("../data/feed.js").PagedFeed<any>} feed
 * @param {string[] | null} nothing For `empty`, if the list is known to be so.
 */
export function listEnd(feed, nothing, label = "Show more") {
  const isEmpty = !feed.error && feed.value?.items.length === 0;
  const end = feed.value?.hasMore
    ? button(label, () => feed.more())
    : isEmpty && nothing && empty(nothing);
  return h("div.list-end", null, end);
}

/**
 * @template T
 * @param {import("../data/feed.js").PagedFeed<T>} feed
 * @param {{nothing: string[] | null, keyOf: (item: T) => string, draw: (item: T) => unknown, kind?: string}} how
 */
export function cardList(feed, { nothing, keyOf, draw, kind }) {
  const cards = feed.value?.items.map((item) =>
    h("li.card.entry", { key: keyOf(item), class: kind }, draw(item)),
  );
  return h(
    "div.stack",
    null,
    freshness(feed),
    h("ul.stack", { tabindex: -1 }, cards),
    listEnd(feed, nothing),
  );
}
