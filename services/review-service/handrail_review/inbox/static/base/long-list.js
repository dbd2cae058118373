// A list of any length, of which only the part near the screen is in the document.

import { keyed } from "./dom.js";

// Items are drawn and dropped in steps of this many, with a step to spare on either side.
const STEP = 10;
const FEWEST_DRAWN = 40;

/**
 * @template T
 * @typedef {object} Items
 * @property {(item: T) => string} key
 * @property {(item: T) => unknown} version An item is drawn again when this changes.
 * @property {(item: T) => HTMLElement} draw
 * @property {(element: HTMLElement, key: string) => void} [mark] Called after each drawing.
 */

/** @template T */
export class LongList {
  /** @type {T[]} */
  #items = [];
  /** @type {string[]} */
  keys = [];
  /** The elements that are in the document. @type {Map<string, HTMLElement>} */
  drawn = new Map();
  /** The heights of items that have been drawn. @type {Map<string, number>} */
  #heights = new Map();
  #usualHeight = 0;
  /** Where each item begins, and at last where the list ends. */
  #tops = new Float64Array(1);
  #range = { from: 0, to: FEWEST_DRAWN };
  #list;
  #scroller;
  #how;
  #show;

  /**
   * @param {HTMLElement} list
   * @param {HTMLElement} scroller What `list` scrolls in.
   * @param {Items<T>} how
   */
  constructor(list, scroller, how) {
    this.#list = list;
    this.#scroller = scroller;
    this.#how = how;
    this.#show = keyed(list, how);
    list.classList.add("long-list");
    scroller.addEventListener("scroll", () => this.#follow(), { passive: true });
    list.addEventListener("toggle", () => this.#draw(), { capture: true });
    new ResizeObserver(() => this.#draw()).observe(scroller);
  }

  /** @param {T[]} items */
  show(items) {
    this.#items = items;
    this.keys = items.map(this.#how.key);
    this.#layOut();
    this.#draw();
  }

  /** Scroll to an item, and give its element. @param {string} key */
  reveal(key) {
    if (!this.drawn.has(key)) {
      this.#scroller.scrollTop += (this.#tops[this.keys.indexOf(key)] ?? 0) - this.#scrolled();
      this.#follow();
    }
    this.drawn.get(key)?.scrollIntoView({ block: "nearest" });
    return this.drawn.get(key);
  }

  #follow() {
    const { from, to } = this.#inView();
    if (from !== this.#range.from || to !== this.#range.to) this.#draw();
  }

  #draw() {
    this.#pad();
    const { from, to } = this.#inView();
    this.#range = { from, to };
    this.drawn = this.#show(this.#items.slice(from, to));
    this.#pad();
    let position = from;
    for (const [key, element] of this.drawn) {
      element.setAttribute("aria-posinset", String(++position));
      element.setAttribute("aria-setsize", String(this.#items.length));
      this.#how.mark?.(element, key);
    }
    if (!this.#measure()) return;
    this.#layOut();
    this.#pad();
  }

  /** Whether any drawn item is not as high as it was taken to be. */
  #measure() {
    let hasChanged = false;
    for (const [key, element] of this.drawn) {
      const { height } = element.getBoundingClientRect();
      if (!height || Math.abs(height - this.#heightOf(key)) < 0.1) continue;
      if (this.#usualHeight) this.#heights.set(key, height);
      else this.#usualHeight = height;
      hasChanged = true;
    }
    return hasChanged;
  }

  /** @param {string} key */
  #heightOf(key) {
    return this.#heights.get(key) ?? this.#usualHeight;
  }

  #layOut() {
    this.#tops = new Float64Array(this.keys.length + 1);
    let top = 0;
    this.keys.forEach((key, index) => {
      top += this.#heightOf(key);
      this.#tops[index + 1] = top;
    });
  }

  /** Stand in for the items that are not drawn. */
  #pad() {
    const top = (/** @type {number} */ index) => this.#tops[Math.min(index, this.keys.length)] ?? 0;
    this.#list.style.setProperty("--above", `${top(this.#range.from)}px`);
    this.#list.style.setProperty("--below", `${top(this.keys.length) - top(this.#range.to)}px`);
  }

  /** How much of the list is above the top of its scroller. */
  #scrolled() {
    return this.#scroller.getBoundingClientRect().top - this.#list.getBoundingClientRect().top;
  }

  #inView() {
    const { clientHeight: height } = this.#scroller;
    if (!height || !this.#usualHeight) return this.#range;
    const scrolled = this.#scrolled();
    const stepsAbove = (/** @type {number} */ y) => {
      const index = this.#tops.findIndex((top) => top > y);
      return Math.floor((index === -1 ? this.keys.length : index) / STEP);
    };
    const to = Math.max((stepsAbove(scrolled + height) + 2) * STEP, FEWEST_DRAWN);
    return {
      from: Math.max(0, Math.min((stepsAbove(scrolled) - 1) * STEP, to - FEWEST_DRAWN)),
      to,
    };
  }
}
