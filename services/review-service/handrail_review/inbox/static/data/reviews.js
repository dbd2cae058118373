// The reviews that this page knows, kept current by notifications or, failing those, by asking.

import { inWords } from "../base/names.js";
import { isDots, settings } from "../base/router.js";
import { differences } from "../payload/diff.js";
import { reviewApi } from "./api.js";
import { fingerprint } from "./feed.js";
import { isLost } from "./http.js";
import { session } from "./session.js";

const PAGE_SIZE = 100;
const GATHER_MILLISECONDS = 60;
const MOST_FETCHED_SINGLY = 25;

export const isWaiting = (review) => review.status === "WAITING";
/** This person's own, or their deputy's. */
export const myVote = (review) =>
  review.votes.find((vote) => [vote.user_id, vote.on_behalf_of].includes(session.user_id));
export const hasMyVote = (review) => Boolean(myVote(review));
export const hasChangedTool = (review) => isWaiting(review) && Boolean(review.tool_changed_at);
export const isOpenToMe = (review) => isWaiting(review) && review.may_decide && session.may_decide;
export const needsMe = (review) => isOpenToMe(review) && !hasMyVote(review);
export const approvals = (review) => review.votes.filter((vote) => vote.approved).length;
export const isQuestion = (review) => review.kind === "question";
export const titleOf = (review) =>
  inWords(
    review.instructions && review.instructions !== "Block" ? review.instructions : review.node_id,
  );
export const agentOf = ({ agent, graph_id: graph }) => agent ?? (graph === "chat" ? null : graph);

/** Differs whenever anything that the page shows of a review does. */
const stateOf = (review) =>
  fingerprint([
    review.status,
    review.digest,
    review.votes,
    review.quorum,
    review.policy,
    review.expires_at,
    review.outcome,
    review.outcome_unknown,
    review.late_report,
    review.may_have_run,
    review.may_decide,
    review.may_grant,
    review.stage,
    review.facts,
    review.totals,
    review.marks,
    review.stands_in_for,
    review.tool_changed_at,
    review.erased,
    review.updated_at,
  ]);

/** Fires "change". */
class Reviews extends EventTarget {
  loaded = false;
  /** More are waiting than the page holds. */
  overflowing = false;
  /** Why the last refresh failed, if it did. */
  error = null;
  #known = new Map();
  #deciding = new Set();
  #changed = new Set();
  #timer = null;
  #waiting = null;

  get(id) {
    return this.#known.get(id);
  }

  /** Newest first. */
  waiting() {
    this.#waiting ??= [...this.#known.values()].filter(isWaiting).sort((a, b) => b.order - a.order);
    return this.#waiting;
  }

  /** Whether a change to this review may be this page's own doing. */
  isDeciding(id) {
    return this.#deciding.has(id);
  }

  async page(query) {
    const page = await reviewApi("GET", "/items", { query: { limit: PAGE_SIZE, ...query } });
    this.#learn(page.items);
    return page;
  }

  async fetch(id) {
    if (isDots(id)) await this.page({ q: id });
    else this.#learn([await reviewApi("GET", `/items/${encodeURIComponent(id)}`)]);
    return this.get(id);
  }

  /** Send votes, which count all or none. If the answer is lost, find out which. */
  async decide(items) {
    for (const item of items) this.#deciding.add(item.node_exec_id);
    try {
      this.#learn((await reviewApi("POST", "/action", { body: { reviews: items } })).reviews);
    } catch (error) {
      const after = await this.#readAgain(items).catch(() => null);
      if (!isLost(error)) throw error;
      if (!after) throw lost("unknown");
      if (!items.every((item, index) => hasCounted(item, after[index])))
        throw error.code ? error : lost("absent");
    } finally {
      this.#deciding.clear();
    }
  }

  async #readAgain(items) {
    const ids = items.map((item) => item.node_exec_id);
    const read = [];
    while (ids.length) {
      const some = ids.splice(0, MOST_FETCHED_SINGLY);
      read.push(...(await Promise.all(some.map((id) => this.fetch(id)))));
    }
    return read;
  }

  /** Fetch all that waits. It never throws: see `error`. */
  async refresh() {
    const gone = new Set(this.waiting());
    let [cursor, held, oldest] = [null, 0, null];
    try {
      do {
        const limit = Math.min(PAGE_SIZE, settings.maxWaiting - held);
        const page = await this.page({ status: "WAITING", cursor, limit });
        for (const item of page.items) gone.delete(this.get(item.node_exec_id));
        cursor = page.next_cursor;
        oldest = page.items.at(-1);
        held += page.items.length;
      } while (cursor && held < settings.maxWaiting);
      for (const review of gone) {
        const wasReached = !cursor || review.order > microseconds(oldest.created_at);
        if (wasReached && this.get(review.node_exec_id) === review)
          this.#known.delete(review.node_exec_id);
      }
      this.#waiting = null;
      Object.assign(this, { loaded: true, overflowing: Boolean(cursor), error: null });
    } catch (error) {
      this.error = error;
    }
    this.dispatchEvent(new Event("change"));
  }

  /** A notification is only a hint; what is shown always comes from the review service. */
  hint(id) {
    this.#changed.add(id);
    this.#timer ??= setTimeout(() => this.#followHints(), GATHER_MILLISECONDS);
  }

  async #followHints() {
    while (this.#changed.size) {
      const ids = [...this.#changed];
      this.#changed.clear();
      if (ids.length > MOST_FETCHED_SINGLY) await this.refresh();
      else await Promise.all(ids.map((id) => this.fetch(id))).catch(() => this.refresh());
    }
    this.#timer = null;
  }

  #learn(items) {
    let news = false;
    for (const review of items) {
      const known = this.get(review.node_exec_id);
      if (known && (isOlder(review, known) || stateOf(known) === stateOf(review))) continue;
      review.order = microseconds(review.created_at);
      this.#known.set(review.node_exec_id, review);
      news = true;
    }
    if (!news) return;
    this.#waiting = null;
    this.dispatchEvent(new Event("change"));
  }
}

const LOST = {
  absent: "The answer was lost, and your decision is not recorded so far. It is safe to try again.",
  unknown:
    "Handrail did not answer, so it is not known whether your decision is recorded. It is safe to try again: it cannot count twice.",
};
const lost = (finding) => Object.assign(new Error(LOST[finding]), { lost: finding });

const isMine = (vote, approved) => vote.user_id === session.user_id && vote.approved === approved;

export function hasCounted(item, review) {
  const hasVote = review.votes.some((vote) => isMine(vote, item.approved));
  if (item.reviewed_data === undefined) return hasVote;
  // An edit that takes a review out of its editor's hands leaves no vote.
  const isStored = !differences(review.payload, item.reviewed_data).length;
  return isStored && (hasVote || !review.may_decide);
}

const microseconds = (at) => Date.parse(at) * 1000 + Number(at.match(/\.\d{3}(\d{3})/)?.[1] ?? 0);

// Answers can overtake each other.
const isOlder = (review, known) =>
  isWaiting(review) === isWaiting(known)
    ? microseconds(review.updated_at) < microseconds(known.updated_at)
    : isWaiting(review);

export const reviews = new Reviews();
