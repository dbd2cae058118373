/** One process's attempt at a run: what its parts share, and what it has in hand. */

import { ApiError, HandrailError, InvalidData, type Review } from "./errors.js";
import { checkedMs, type RunOptions, refuseUnknown } from "./options.js";
import { Publisher } from "./publisher.js";
import { Service } from "./service.js";
import { readSettings, type Settings } from "./settings.js";
import { waitUpTo, withGrace } from "./time.js";
import { Timeline } from "./timeline.js";

// biome-ignore format: a list of words
const OPTIONS: (keyof RunOptions)[] = [
  "userId", "runId", "inputs", "version", "groups", "signal", "pauseAfterMs", "resumeQueue",
  "onWait", "keepReviews", "turn", "apiKey", "reviewUrl", "toolsUrl", "outageMs",
];

function check(options: RunOptions): void {
  const { version, groups } = options;
  refuseUnknown(options, OPTIONS);
  checkedMs("pauseAfterMs", options.pauseAfterMs);
  if (version !== undefined && !(Number.isInteger(version) && version >= 0)) {
    throw new InvalidData("version must be a whole number");
  }
  if (groups !== undefined && !Array.isArray(groups)) {
    throw new InvalidData("groups must be an array of names");
  }
}

function holding<T>(inHand: Set<Promise<unknown>>, promise: Promise<T>): Promise<T> {
  const forget = () => inHand.delete(promise);
  inHand.add(promise);
  promise.then(forget, forget);
  return promise;
}

export class Attempt {
  readonly settings: Settings;
  readonly reviewService: Service;
  readonly publisher: Publisher;
  readonly timeline: Timeline;
  /** Infinity if the run never pauses. */
  readonly pauseAfterMs: number;
  /** Aborted by the caller, or by `fail`. */
  readonly signal: AbortSignal;
  /** As `signal`, and also when the run ends, for waits that its code has left behind. */
  readonly waitSignal: AbortSignal;
  /** The ids of the reviews that the run has waited for, and not seen decided. */
  readonly waiting = new Set<string>();
  /** What ends the run, even if its code or a framework has caught it. */
  failure?: { error: unknown };
  /** Whether it has sent any review or call. */
  hasAsked = false;
  /** When the service last said that no review of the run waits, whichever opening made it. */
  heardOfNoneAt = -Infinity;

  private readonly failed = new AbortController();
  private readonly ended = new AbortController();
  private readonly operations = new Set<Promise<unknown>>();
  private readonly actions = new Set<Promise<unknown>>();
  private readonly requests = new Set<Promise<unknown>>();
  private isEnding = false;

  constructor(
    agent: string,
    readonly options: RunOptions,
  ) {
    check(options);
    this.settings = readSettings(options);
    this.reviewService = new Service("The review service", this.settings.reviewUrl, this.settings);
    this.publisher = new Publisher(this.reviewService);
    this.timeline = new Timeline(agent, options, this.settings.isAgentKey, this.publisher);
    this.pauseAfterMs = options.pauseAfterMs ?? (options.resumeQueue === undefined ? Infinity : 0);
    this.signal = AbortSignal.any([this.failed.signal, options.signal ?? []].flat());
    this.waitSignal = AbortSignal.any([this.signal, this.ended.signal]);
  }

  fail(error: unknown): void {
    this.failure ??= { error };
    this.failed.abort(error);
  }

  /** Runs `work`. When the run ends, it aborts `waitSignal` and then waits for `work` to finish. */
  operate<T>(work: () => Promise<T>): Promise<T> {
    const operate = async () => {
      try {
        this.waitSignal.throwIfAborted();
        await this.publisher.room(this.waitSignal);
        return await work();
      } catch (error) {
        if (this.signal.aborted && error === this.signal.reason) this.fail(error);
        throw error;
      }
    };
    return holding(this.operations, operate());
  }

  /** Takes an approval and acts on it. Once begun, that is not cut short by the run's end. */
  act<T>(work: () => Promise<T>): Promise<T> {
    this.signal.throwIfAborted();
    if (this.isEnding) throw runEnded();
    return holding(this.actions, work());
  }

  /** Runs `work` even after an abort, but then for no longer than `cleanupMs`. */
  async cleanUp(work: (signal: AbortSignal) => Promise<void>): Promise<void> {
    if (this.isEnding) throw runEnded();
    await holding(this.actions, withGrace(this.settings.cleanupMs, this.signal, work));
  }

  /** Makes a request that, if dropped, could arrive after the withdrawal and leave a review. */
  async create<T>(request: (signal: AbortSignal) => Promise<T>): Promise<T> {
    await this.timeline.letStepsArrive();
    this.waitSignal.throwIfAborted();
    this.hasAsked = true;
    this.heardOfNoneAt = -Infinity;
    return holding(this.requests, withGrace(this.settings.cleanupMs / 2, this.waitSignal, request));
  }

  /** Lets the requests of `create` arrive, though a slow tool's is not waited for. */
  async letRequestsArrive(): Promise<void> {
    await waitUpTo(this.settings.cleanupMs / 2, Promise.allSettled(this.requests));
  }

  async findReview(id: string): Promise<Review | undefined> {
    try {
      const request = { path: { node_exec_id: id }, signal: this.waitSignal };
      return await this.reviewService.call("get", "/api/review/items/{node_exec_id}", request);
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "not_found")) throw error;
    }
  }

  async beginWait(review: Review): Promise<void> {
    if (this.waiting.has(review.node_exec_id)) return;
    this.waiting.add(review.node_exec_id);
    if (this.waiting.size === 1) this.timeline.showRun({ status: "REVIEW" });
    if (!this.signal.aborted) await this.options.onWait?.(review);
  }

  endWait(reviewId: string): void {
    if (this.waiting.delete(reviewId) && !this.waiting.size) {
      this.timeline.showRun({ status: "RUNNING" });
    }
  }

  /** `Promise.all` throws at its first failure, and leaves the rest running. */
  async settle(): Promise<void> {
    this.isEnding = true;
    await Promise.allSettled(this.actions);
    this.ended.abort(runEnded());
    await Promise.allSettled(this.operations);
  }
}

function runEnded(): HandrailError {
  return new HandrailError("The run has ended. Await its work inside the function of `Run.open`.");
}
