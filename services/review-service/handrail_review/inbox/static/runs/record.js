// One run: a snapshot from its history, continued by the socket if it is the user's own run, and
// otherwise by asking again.

import { api } from "../data/api.js";
import { Feed } from "../data/feed.js";
import { nullIfAbsent } from "../data/http.js";
import { followRun } from "../data/live.js";
import { agentOf, reviews } from "../data/reviews.js";
import { session } from "../data/session.js";
import { ENDED } from "./states.js";

const STEPS_A_PAGE = 500;
const MOST_PAGES = 100;
const MOST_STEPS = STEPS_A_PAGE * MOST_PAGES;
const MOST_PAGES_OF_REVIEWS = 20;
const GATHER_MILLISECONDS = 100;

/** @import { RunId } from "../base/router.js" */

/** One agent's step never replaces another's. @param {any} step */
export const keyOf = (step) => `${agentOf(step) ?? ""}\n${step.node_exec_id}`;

/** @param {RunId} id @param {object} query */
const readRun = ({ graph_exec_id: id, user_id }, query) =>
  api("GET", `/runs/${encodeURIComponent(id)}`, { query: { user_id, ...query } });

/** Fires "change". */
export class RunRecord extends EventTarget {
  /** The run's summary, with its latest event if it has one. @type {any} */
  run = null;
  /** The latest event of each step, in the order in which they began. @type {Map<string, any>} */
  steps = new Map();
  /** False if part of the run may be missing. */
  complete = true;
  /** It has more steps than a page holds. */
  overflowing = false;
  /** Its `value` is whether the history has the run. @type {Feed<boolean>} */
  feed;
  #id;
  #signal;
  /** The snapshot's `updated_at`, or null if it must be read anew. @type {string | null} */
  #readAt = null;
  /** @type {{isLive: () => boolean, stop: () => void} | null} */
  #following = null;
  #hasAllReviews = false;
  /** @type {Promise<boolean> | null} */
  #checking = null;
  /** @type {number | null} */
  #timer = null;
  /** Counts the changes, for what is worked out from `steps`. */
  version = 0;

  /** @param {RunId} id @param {AbortSignal} signal */
  constructor(id, signal) {
    super();
    this.#id = id;
    this.#signal = signal;
    const check = () => {
      // One at a time, or an older snapshot could replace a newer one.
      this.#checking ??= this.#check().finally(() => {
        this.#checking = null;
      });
      return this.#checking;
    };
    this.feed = new Feed(check, { signal });
    for (const source of [this.feed, reviews])
      source.addEventListener("change", () => this.#changed(), { signal });
    signal.addEventListener("abort", () => this.#following?.stop());
  }

  async #check() {
    const head = await readRun(this.#id, { limit: 1 }).catch(nullIfAbsent);
    if (!head) {
      this.#goWithoutHistory();
      return false;
    }
    // A run's reviews can change its status with no event.
    const isSame = this.#readAt === head.run.updated_at && this.run.status === head.run.status;
    const isCurrent = this.#following?.isLive() || isSame;
    await this.#readReviews();
    if (!this.#readAt || !isCurrent) await this.#readSnapshot();
    // No event follows a settlement, or a report that has become overdue.
    if (this.run.outcome_unknown !== head.run.outcome_unknown) this.#changed();
    this.run.outcome_unknown = head.run.outcome_unknown;
    if (head.complete !== this.complete) this.#changed();
    this.complete = head.complete;
    return true;
  }

  /** The run has only just begun, or is not recorded. The gateway may still have its events. */
  #goWithoutHistory() {
    if (this.#readAt) {
      this.run = null;
      this.steps = new Map();
    }
    if (this.#readAt || !this.#following) this.#follow("start");
    this.#readAt = null;
  }

  /** No event need follow a decision, so the reviews say what became of the steps that waited. */
  async #readReviews() {
    let cursor = null;
    for (let left = this.#hasAllReviews ? 1 : MOST_PAGES_OF_REVIEWS; left > 0; left--) {
      ({ next_cursor: cursor } = await reviews.page({ ...this.#id, cursor }));
      if (!cursor || this.#signal.aborted) break;
    }
    this.#hasAllReviews = true;
  }

  async #readSnapshot() {
    const first = await readRun(this.#id, { limit: STEPS_A_PAGE });
    const steps = [...first.steps];
    let cursor = first.next_cursor;
    for (let left = MOST_PAGES - 1; cursor && left > 0 && !this.#signal.aborted; left--) {
      const page = await readRun(this.#id, { limit: STEPS_A_PAGE, cursor });
      steps.push(...page.steps);
      cursor = page.next_cursor;
    }
    this.run = first.run;
    this.steps = new Map(steps.map((step) => [keyOf(step), step]));
    this.complete = first.complete;
    this.overflowing = Boolean(cursor);
    this.#readAt = first.run.updated_at;
    this.#follow(first.cursor);
    this.#changed();
  }

  /** @param {string | null} since */
  #follow(since) {
    this.#following?.stop();
    this.#following = null;
    // A socket carries only its own user's events.
    if (!since || this.#id.user_id !== session.user_id || this.#signal.aborted) return;
    this.#following = followRun(this.#id.graph_exec_id, since, {
      onEvent: (/** @type {any} */ event) => this.#take(event),
      onGap: () => this.#following?.stop(),
    });
  }

  /** @param {any} event */
  #take(event) {
    if (event.event_type === "graph_execution_update") {
      if (!this.run?.event_type || agentOf(this.run) === agentOf(event))
        this.run = {
          ...event,
          started_at: this.run?.started_at ?? event.started_at,
          outcome_unknown: this.run?.outcome_unknown,
        };
    } else {
      const earlier = this.steps.get(keyOf(event));
      // The review service's `REVIEW` event can arrive after the agent's later ones.
      if (event.status === "REVIEW" && ENDED.includes(earlier?.status)) return;
      if (earlier || this.steps.size < MOST_STEPS) this.steps.set(keyOf(event), event);
      else this.overflowing = true;
      if (!this.run?.event_type)
        this.run = { agent: agentOf(event), ...this.run, status: event.status };
    }
    this.#changed();
  }

  #changed() {
    this.#timer ??= setTimeout(() => {
      this.#timer = null;
      this.version++;
      this.dispatchEvent(new Event("change"));
    }, GATHER_MILLISECONDS);
  }
}
