// A page that is one list of cards, kept current.

import { h, keyed, region } from "../base/dom.js";
import { freshness } from "../base/freshness.js";
import { button, empty } from "../base/widgets.js";
import { fingerprint } from "../data/feed.js";

export const singlePane = (title, ...content) =>
  h(
    "div.pane",
    null,
    h("div.bar", null, h("h1", null, title)),
    h("div.scroller", { tabindex: 0 }, h("div.sheet", null, content)),
  );

/** What follows the items of a `PagedFeed`. `nothing()` is shown only if it is known to be so. */
export function listEnd(feed, nothing, label = "Show more") {
  const show = region(h("div.list-end"));
  function draw() {
    const hasMore = feed.value?.hasMore;
    const isEmpty = nothing && !feed.error && feed.value?.items.length === 0;
    return show(`${hasMore} ${isEmpty}`, () =>
      hasMore ? button(label, () => feed.more()) : isEmpty && empty(...nothing()),
    );
  }
  feed.addEventListener("change", draw);
  return draw();
}

/** A card is redrawn only when its item changes. `key(item)` tells the items apart. */
export function cardList({ feed, nothing, key, card }) {
  const list = h("ul.stack", { tabindex: -1 });
  const show = keyed(list, {
    key,
    version: fingerprint,
    draw: (item) => h("li.card.entry", null, card(item)),
  });
  feed.addEventListener("change", () => show(feed.value?.items ?? []));
  const end = listEnd(feed, nothing && (() => nothing));
  return h("div.stack", null, freshness(feed), list, end);
}
