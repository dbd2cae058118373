/** Resuming runs from a queue, whose messages the review service lends for a minute at a time. */

import { beingHandled } from "./ending.js";
import { ApiError, InvalidData, isFinal, Stopped } from "./errors.js";
import { checkedId } from "./ids.js";
import { type Connection, refuseUnknown } from "./options.js";
import { held, type Schemas, Service } from "./service.js";
import { milliseconds, readSettings } from "./settings.js";
import { backoff, sleep, unlessAborted, waitUpTo, within } from "./time.js";

export type ResumeMessage = Schemas["ResumeMessage"];
type Taken = Schemas["TakenResume"];

export interface WorkerOptions extends Connection {
  /** How many messages are handled at once. Those of one run are handled in turn. Default 16. */
  concurrency?: number;
}

const MS_BETWEEN_RENEWALS = 15_000;
const MS_OF_A_TAKE = 25_000;
// After that, another worker gets its turn at a message that keeps failing here.
const MS_OF_RETRIES = 60_000;
const LONGEST_RETRY_MS = 10_000;
const MAX_TAKEN = 100;
const MAX_HELD = 1000;

/**
 * Calls `handler` at least once for each message on a resume queue. A message is done once the
 * handler returns, or throws `Paused`, `Rejected`, `AlreadyUsed` or `Erased`. Otherwise it comes again.
 */
export class ResumeWorker {
  readonly #queue: string;
  readonly #handler: (message: ResumeMessage) => unknown;
  readonly #concurrency: number;
  readonly #service: Service;
  readonly #drainMs = milliseconds("HANDRAIL_RESUME_DRAIN_SECONDS", 30);
  /** By receipt. */
  readonly #held = new Map<string, Promise<void>>();
  /** Those that are not resting between two tries. */
  readonly #busy = new Set<Promise<unknown>>();
  readonly #lastOfRun = new Map<string, Promise<unknown>>();

  constructor(
    queue: string,
    handler: (message: ResumeMessage) => unknown,
    options: WorkerOptions = {},
  ) {
    refuseUnknown(options, ["concurrency", "apiKey", "reviewUrl", "outageMs"]);
    const { concurrency = 16 } = options;
    if (typeof handler !== "function") throw new InvalidData("The handler must be a function");
    if (!(Number.isInteger(concurrency) && concurrency >= 1 && concurrency <= MAX_HELD)) {
      throw new InvalidData(`concurrency must be a whole number from 1 to ${MAX_HELD}`);
    }
    this.#queue = checkedId("The resume queue", queue);
    this.#handler = handler;
    this.#concurrency = concurrency;
    const settings = readSettings(options);
    this.#service = new Service("The review service", settings.reviewUrl, settings);
  }

  /**
   * Serves until `signal` is aborted, and then lets the handlers that have begun end.
   *
   * @throws `ApiError` if the key may not take from the queue.
   */
  async serve({ signal, ...rest }: { signal?: AbortSignal } = {}): Promise<void> {
    refuseUnknown(rest);
    const failed = new AbortController();
    const stopping = AbortSignal.any([failed.signal, signal ?? []].flat());
    const renewals = setInterval(() => this.#renew(), MS_BETWEEN_RENEWALS);
    try {
      await this.#keepTaking(stopping);
    } catch (error) {
      if (!stopping.aborted) throw error;
    } finally {
      failed.abort();
      await waitUpTo(this.#drainMs, Promise.all(this.#held.values()));
      clearInterval(renewals);
    }
  }

  async #keepTaking(signal: AbortSignal): Promise<never> {
    for (let failures = 0; ; ) {
      try {
        await this.#take(signal);
        failures = 0;
      } catch (error) {
        signal.throwIfAborted();
        if (error instanceof ApiError && error.status < 500 && error.status !== 429) throw error;
        console.warn(`Cannot take from the resume queue "${this.#queue}": ${error}`);
        await sleep(backoff(failures++, LONGEST_RETRY_MS), signal);
      }
    }
  }

  async #take(signal: AbortSignal): Promise<void> {
    while (this.#busy.size >= this.#concurrency || this.#held.size >= MAX_HELD) {
      const awaited = this.#held.size >= MAX_HELD ? this.#held.values() : this.#busy;
      await unlessAborted(Promise.race(awaited), signal);
    }
    const room = Math.min(this.#concurrency - this.#busy.size, MAX_HELD - this.#held.size);
    const [path, limit] = [{ queue: this.#queue }, Math.min(room, MAX_TAKEN)];
    const ask = (wait: number) =>
      this.#service.call("post", "/api/resumes/{queue}/take", {
        path,
        query: { wait, limit },
        signal,
      });
    const { items } = await held(MS_OF_A_TAKE, signal, ask, ({ items }) => items.length > 0);
    for (const taken of items) {
      const answered = this.#answer(taken, signal).finally(() => this.#held.delete(taken.receipt));
      this.#held.set(taken.receipt, answered);
    }
  }

  async #answer({ receipt, message }: Taken, stopping: AbortSignal): Promise<void> {
    const giveUpAt = performance.now() + MS_OF_RETRIES;
    for (let failures = 1; !(await this.#inTurn(message)); failures++) {
      await sleep(backoff(failures, LONGEST_RETRY_MS), stopping).catch(() => {});
      if (stopping.aborted || performance.now() > giveUpAt) return;
    }
    const request = { path: { queue: this.#queue }, body: { receipts: [receipt] } };
    await this.#orWarn((signal) =>
      this.#service.call("post", "/api/resumes/{queue}/done", { ...request, signal }),
    );
  }

  async #inTurn(message: ResumeMessage): Promise<boolean> {
    while (this.#busy.size >= this.#concurrency) await Promise.race(this.#busy);
    const run = JSON.stringify([message.user_id, message.graph_exec_id]);
    const turn: Promise<boolean> = Promise.resolve(this.#lastOfRun.get(run))
      .then(() => this.#handle(message))
      .finally(() => {
        this.#busy.delete(turn);
        if (this.#lastOfRun.get(run) === turn) this.#lastOfRun.delete(run);
      });
    this.#busy.add(turn);
    this.#lastOfRun.set(run, turn);
    return turn;
  }

  async #handle(message: ResumeMessage): Promise<boolean> {
    beingHandled.add(message);
    try {
      await this.#handler(message);
      return true;
    } catch (error) {
      if (isFinal(error)) return true;
      const run = `Run ${JSON.stringify(message.graph_exec_id)}`;
      if (error instanceof Stopped) console.warn(`${run} waits for a stop to be lifted`);
      else console.error("%s", `${run} failed to resume, and will be tried again:`, error);
      return false;
    } finally {
      beingHandled.delete(message);
    }
  }

  async #renew(): Promise<void> {
    if (!this.#held.size) return;
    const request = { path: { queue: this.#queue }, body: { receipts: [...this.#held.keys()] } };
    await this.#orWarn((signal) =>
      this.#service.call("post", "/api/resumes/{queue}/renew", { ...request, signal }),
    );
  }

  async #orWarn(tell: (signal: AbortSignal) => Promise<unknown>): Promise<void> {
    await within(MS_BETWEEN_RENEWALS, tell).catch((error) => {
      console.warn(`Messages of the resume queue "${this.#queue}" may come again: ${error}`);
    });
  }
}
