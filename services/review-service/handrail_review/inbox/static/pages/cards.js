// A page that is one paged list of cards.

import { fill, h } from "../base/dom.js";
import { button, empty, failure } from "../base/widgets.js";

export const singlePane = (title, ...content) =>
  h(
    "div.pane",
    null,
    h("div.bar", null, h("h1", null, title)),
    h("div.scroller", { tabindex: 0 }, h("div.sheet", null, content)),
  );

/** `fetchPage(cursor)` gives `{items, next_cursor}`; `card(item, reload)` draws one. */
export function cardsPage({ title, introduction, nothing, fetchPage, card }) {
  const [list, end] = [h("ul.stack"), h("div.list-end", null, "Loading…")];

  async function load(cursor) {
    try {
      const { items, next_cursor: next } = await fetchPage(cursor);
      if (!cursor) fill(list);
      list.append(
        ...items.map((item) =>
          h(
            "li.card.entry",
            null,
            card(item, () => load()),
          ),
        ),
      );
      fill(
        end,
        next ? button("Show more", () => load(next)) : !list.hasChildNodes() && empty(...nothing),
      );
    } catch (error) {
      fill(end, failure(error));
    }
  }

  load();
  return { element: singlePane(title, h("p.muted", null, introduction), list, end) };
}
