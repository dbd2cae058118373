// An answer that is kept current by asking again, and that knows when it no longer is.

import { now } from "../base/time.js";
import { firstPages } from "./pages.js";

/**
 * @import { FetchPage } from "./pages.js"
 * @typedef {number | ((feed: Feed<any>) => number)} Every Milliseconds until it asks again, or Infinity.
 */

const EVERY_MILLISECONDS = 3000;
const LONGEST_REST_MILLISECONDS = 60_000;
// What takes long to fetch is fetched less often.
const REST_PER_WORK = 10;
const PATIENCE_MILLISECONDS = 10_000;

/** Payloads are read into Maps, which JSON would write as `{}`. @param {unknown} value */
export const fingerprint = (value) =>
  JSON.stringify(value, (_, each) => (each instanceof Map ? [...each] : each));

/**
 * Fires "change" when `value` or `error` does.
 * @template T
 */
export class Feed extends EventTarget {
  /** Undefined until the first answer. @type {T | undefined} */
  value;
  /** Why `value` is missing or may be out of date. @type {(Error & {status?: number}) | null} */
  error = null;
  /** When `value` was last known to be right. */
  checkedAt = 0;
  #load;
  #signal;
  #every;
  #asked = 0;
  #announced = "";
  /** @type {number | undefined} */
  #timer;

  /**
   * @param {() => Promise<T>} load
   * @param {{signal?: AbortSignal, every?: Every}} options
   */
  constructor(load, { signal, every = EVERY_MILLISECONDS } = {}) {
    super();
    this.#load = load;
    this.#signal = signal;
    this.#every = every;
    const wake = () => document.hidden || this.refresh();
    document.addEventListener("visibilitychange", wake, { signal });
    addEventListener("online", wake, { signal });
    signal?.addEventListener("abort", () => clearTimeout(this.#timer));
    // Later, so that a subclass is whole and listeners are in place.
    queueMicrotask(() => this.refresh());
  }

  /** Ask now, and drop any answer that is still on its way. It never throws: see `error`. */
  async refresh() {
    if (this.#signal?.aborted) return;
    const asked = ++this.#asked;
    const started = performance.now();
    this.#after(PATIENCE_MILLISECONDS, () => {
      this.error ??= new Error("Handrail is slow to answer.");
      this.#announce();
    });
    const news = await this.#load().then(
      (value) => ({ value, error: null, checkedAt: now() }),
      (error) => ({ error }),
    );
    if (asked !== this.#asked || this.#signal?.aborted) return;
    Object.assign(this, news);
    const longest = news.error ? PATIENCE_MILLISECONDS : LONGEST_REST_MILLISECONDS;
    const work = performance.now() - started;
    const every = typeof this.#every === "number" ? this.#every : this.#every(this);
    const rest = Math.max(every, Math.min(work * REST_PER_WORK, longest));
    this.#after(rest, () => document.hidden || this.refresh());
    this.#announce();
  }

  /** @param {number} milliseconds @param {() => unknown} act */
  #after(milliseconds, act) {
    clearTimeout(this.#timer);
    if (milliseconds < Infinity) this.#timer = setTimeout(act, milliseconds);
  }

  #announce() {
    const state = fingerprint([this.value, this.error?.message]);
    if (state === this.#announced) return;
    this.#announced = state;
    this.dispatchEvent(new Event("change"));
  }
}

/**
 * A list of which as many pages are kept current as the person has asked to see.
 * @template T
 * @extends {Feed<{items: T[], hasMore: boolean}>}
 */
export class PagedFeed extends Feed {
  #wanted;

  /**
   * @param {FetchPage<T>} fetchPage
   * @param {{signal?: AbortSignal, every?: Every}} [options]
   */
  constructor(fetchPage, options) {
    const wanted = { pages: 1 };
    super(() => firstPages(fetchPage, wanted.pages), options);
    this.#wanted = wanted;
  }

  more() {
    this.#wanted.pages++;
    return this.refresh();
  }
}
