/** Sends a run's events in order: at once when idle, and gathered while a request is out. */

import { ApiError, isOutsideNodes } from "./errors.js";
import { byteLength, stringify } from "./json.js";
import type { Schemas, Service } from "./service.js";
import { unlessAborted, waitUpTo } from "./time.js";

type Piece = Schemas["TextDeltaEvent"];
type Event = Schemas["GraphExecutionEvent"] | Schemas["NodeExecutionEvent"] | Piece;

interface Line {
  event: Event;
  text: string;
  bytes: number;
}

const MAX_EVENT_BYTES = 4 * 1024 ** 2;
const MAX_BATCH_BYTES = 256 * 1024;
const MAX_PENDING_BYTES = 8 * 1024 ** 2;
// These statuses blame one event of a batch, so the others may still be accepted.
const REFUSES_AN_EVENT = [403, 413, 422];

function lineOf(event: Event): Line {
  const text = stringify(event);
  return { event, text, bytes: byteLength(text) };
}

const isPiece = (event: Event): event is Piece => event.event_type === "text_delta";

/** The change of status must arrive, even if the data cannot. */
function truncated({ event }: Line): Line {
  const cut =
    "node_exec_id" in event ? { input_data: {}, output_data: {} } : { inputs: {}, outputs: {} };
  return lineOf({ ...event, ...cut, truncated: true });
}

export class Publisher {
  private readonly closed = new AbortController();
  private pending: Line[] = [];
  private pendingBytes = 0;
  private sending?: Promise<void>;
  private failure?: unknown;
  /** The names of the steps that the key may not show. Each piece would be refused again. */
  private readonly hidden = new Set<unknown>();

  constructor(private readonly service: Service) {}

  /** Returns at once. `close` throws if the event could not be sent. */
  enqueue(event: Event): void {
    if (this.closed.signal.aborted || this.hidden.has(event.node_id)) return;
    // The step's last event has all its text, so pieces need not pile up during an outage.
    if (isPiece(event) && this.pendingBytes > MAX_PENDING_BYTES) return;
    // With an id, or an offset, an event that is sent again after a lost answer is shown once.
    const hasOffset = isPiece(event) && event.offset > 0;
    const whole = lineOf({ ...event, event_id: hasOffset ? undefined : crypto.randomUUID() });
    const line = whole.bytes > MAX_EVENT_BYTES ? truncated(whole) : whole;
    this.pending.push(line);
    this.pendingBytes += line.bytes;
    this.sending ??= this.sendPending();
  }

  /** Holds up a run whose events are piling up. */
  async room(signal: AbortSignal): Promise<void> {
    if (this.sending && this.pendingBytes > MAX_PENDING_BYTES) {
      await unlessAborted(this.sending, signal);
    }
  }

  /** Gives the events so far `ms` to arrive. A failure is left for `close` to throw. */
  async catchUp(ms: number): Promise<void> {
    if (this.sending) await waitUpTo(ms, this.sending);
  }

  /** Waits until the broker has confirmed every event, and then takes no more. */
  async close(signal: AbortSignal): Promise<void> {
    try {
      if (this.sending) await unlessAborted(this.sending, signal);
    } finally {
      this.closed.abort();
    }
    if (this.failure) throw this.failure;
  }

  private async sendPending(): Promise<void> {
    while (this.pending.length) {
      try {
        await this.send(this.nextBatch());
      } catch (error) {
        // Otherwise each batch would wait out the outage again.
        this.failure = error;
        this.pending = [];
        this.pendingBytes = 0;
      }
    }
    this.sending = undefined;
  }

  private nextBatch(): Line[] {
    let count = 0;
    let bytes = 0;
    for (const line of this.pending) {
      if (count && bytes + line.bytes > MAX_BATCH_BYTES) break;
      count++;
      bytes += line.bytes;
    }
    this.pendingBytes -= bytes;
    return this.pending.splice(0, count);
  }

  /** A refused batch is sent in halves, so that the rest of it arrives. */
  private async send(batch: Line[]): Promise<void> {
    let refusal = await this.refusalOf(batch);
    if (refusal && batch.length > 1) {
      await this.send(batch.slice(0, batch.length >> 1));
      await this.send(batch.slice(batch.length >> 1));
      return;
    }
    if (batch.every(({ event }) => isPiece(event))) return;
    // A proxy may have a lower limit than ours.
    if (refusal?.status === 413) refusal = await this.refusalOf(batch.map(truncated));
    if (!refusal) return;
    if (!isOutsideNodes(refusal)) {
      this.failure = refusal;
      return;
    }
    if (!this.hidden.size) {
      console.warn(`Watchers will not see some steps of this run: ${refusal.message}`);
    }
    for (const { event } of batch) this.hidden.add(event.node_id);
  }

  private async refusalOf(batch: Line[]): Promise<ApiError | undefined> {
    try {
      const lines = batch.map(({ text }) => text);
      await this.service.call("post", "/api/events", { lines, signal: this.closed.signal });
    } catch (error) {
      if (error instanceof ApiError && REFUSES_AN_EVENT.includes(error.status)) return error;
      throw error;
    }
  }
}
