// A list beside what is open. A row is rebuilt only when its item changes.

import { h } from "../base/dom.js";
import { icon } from "../base/icons.js";
import { LongList } from "../base/long-list.js";
import { link } from "../base/router.js";

export class Rows {
  element = h("ul.rows", { tabindex: -1 });
  scroller = h("div.scroller", null, this.element);
  #list;
  #items = [];
  #current = null;

  /**
   * `kind` has `key`, `version`, `path`, `status` and `content`, each a function of an item.
   * `picker`, if given, has `offers(item)`, `label(item)`, `has(id)` and `toggle(id)`.
   */
  constructor(page, kind, picker) {
    this.page = page;
    this.kind = kind;
    this.picker = picker;
    const [draw, mark] = [(item) => this.#build(item), (row, id) => this.#mark(row, id)];
    this.#list = new LongList(this.element, this.scroller, { ...kind, draw, mark });
  }

  get ids() {
    return this.#list.keys;
  }

  pathOf(id) {
    return this.kind.path(this.#items[this.ids.indexOf(id)]);
  }

  show(items) {
    this.#items = items;
    this.#list.show(items);
  }

  /** Show which row is open. */
  mark(current) {
    this.#current = current;
    for (const [id, row] of this.#list.drawn) this.#mark(row, id);
  }

  focus(id) {
    this.#list.reveal(id)?.lastChild.focus({ preventScroll: true });
  }

  /** Tab stops at one row; arrows reach the rest. */
  #mark(row, id) {
    const [anchor, box] = [row.lastChild, row.querySelector("input")];
    const isCurrent = id === this.#current;
    const isStop = this.#list.drawn.has(this.#current) ? isCurrent : !row.previousSibling;
    for (const each of [anchor, box]) each?.setAttribute("tabindex", isStop ? 0 : -1);
    anchor.setAttribute("aria-current", String(isCurrent));
    row.classList.toggle("current", isCurrent);
    if (box) box.checked = this.picker.has(id);
  }

  #build(item) {
    const { key, status, path, content } = this.kind;
    const [tone, symbol] = status(item);
    // Without autocomplete off, the browser saves every box's state at each change of address.
    const box =
      this.picker?.offers(item) &&
      h("input", {
        type: "checkbox",
        autocomplete: "off",
        "aria-label": this.picker.label(item),
        onchange: () => this.picker.toggle(key(item)),
      });
    return h(
      "li.row",
      null,
      box ? h("label.pick", null, box) : h(`span.pick.status.${tone}`, null, icon(symbol)),
      link("a", path(item), { page: this.page }, content(item)),
    );
  }
}
