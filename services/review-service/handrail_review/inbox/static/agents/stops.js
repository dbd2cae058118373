// The stops in force that this person may see, kept current.

import { h } from "../base/dom.js";
import { inWords } from "../base/names.js";
import { Feed } from "../data/feed.js";
import { wholeList } from "../data/pages.js";
import { session } from "../data/session.js";
import { visible } from "../payload/visible.js";

/**
 * @typedef {Partial<Record<typeof FIELDS[number], string | null>>} Scope With none, everything.
 * @typedef {{id: string, reason: string, created_by: string | null, created_at: string}} Made
 * @typedef {Scope & Made} Stop
 */

export const FIELDS = /** @type {const} */ (["agent", "node_id", "user_id", "graph_exec_id"]);

/** @returns {Promise<Stop[]>} */
export const readStops = () => wholeList("/stops");

/** @param {Scope} stop @param {Scope} work */
export const covers = (stop, work) =>
  FIELDS.every((field) => !stop[field] || stop[field] === work[field]);

/** @param {Scope} one @param {Scope} other */
export const isSame = (one, other) => covers(one, other) && covers(other, one);

/** @param {Scope} scope */
export const isEverything = (scope) => covers(scope, {});

/** @param {Scope} scope */
export const mayStop = ({ user_id: owner }) =>
  Boolean(session.may_decide && (session.is_admin || owner === session.user_id));

/** @param {Stop} stop */
export const mayLift = (stop) =>
  mayStop(stop) && (session.is_admin || stop.created_by === session.user_id);

/**
 * What a stop covers, such as "the run ticket-1 for alice", to follow "Stop".
 * @param {Scope} scope
 */
export function scopeInWords({ agent, node_id: node, user_id: user, graph_exec_id: run }) {
  const name = (/** @type {string} */ text) => h("b", null, visible(text));
  const parts = [
    node && ["the step ", name(inWords(node))],
    run && [node ? " in the run " : "the run ", name(run)],
    agent && [node || run ? " of the agent " : "the agent ", name(agent)],
  ].filter(Boolean);
  // A personal key's agent has its user in its name.
  if (user && agent?.startsWith(`${user}/`)) return parts;
  return [
    parts.length ? parts : "everything",
    user && [" for ", user === session.user_id ? "you" : name(user)],
  ];
}

/** Fires "change". */
class Stops extends EventTarget {
  /** @type {Feed<Stop[]> | undefined} */
  #feed;

  /** It starts asking when it is first used, which is after the person has signed in. */
  get feed() {
    if (!this.#feed) {
      this.#feed = new Feed(readStops);
      this.#feed.addEventListener("change", () => this.dispatchEvent(new Event("change")));
    }
    return this.#feed;
  }

  /** The widest first, and then the newest. */
  get inForce() {
    const narrowness = (/** @type {Stop} */ stop) => FIELDS.filter((field) => stop[field]).length;
    return (this.feed.value ?? []).toSorted((a, b) => narrowness(a) - narrowness(b));
  }

  /** A stop that covers all of this work. @param {Scope} work */
  covering(work) {
    return this.feed.value?.find((stop) => covers(stop, work));
  }
}

export const stops = new Stops();
