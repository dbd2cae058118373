/** A run's calls of the tool runner's tools. The run is their session. */

import type { Attempt } from "./attempt.js";
import { ApiError, InvalidData, Paused } from "./errors.js";
import { checkedId } from "./ids.js";
import { isObject, parse, plain } from "./json.js";
import { KeylessCalls } from "./keyless.js";
import { type CallOptions, isKeyless, refuseUnknown } from "./options.js";
import { Revisions } from "./revisions.js";
import { held, type Schemas, Service } from "./service.js";
import { newStep } from "./timeline.js";

export type Answer = Schemas["StreamToolOutputAvailable"];
export type Operation = Schemas["Operation"];

export interface ToolResult<Data = unknown> {
  success: boolean;
  /** Such as `result`, `error` or `rejected`. */
  type: string;
  message: string;
  /** What the tool returned, if it succeeded. */
  data?: Data;
  /** The note of whoever approved the call. A rejection's is in `message`. */
  reviewMessage?: string;
  /** Whether a stop refused the call. Nothing was stored, so it can be repeated later. */
  stopped: boolean;
  /** Whether it was sent back for a change. Call again, under the same name and key. */
  revise: boolean;
  /** For `need_connection`: where the user connects their account. Then repeat the call. */
  connectUrl?: string;
  /** The whole result as JSON text, for a model. */
  output: string;
}

export interface Call {
  id: string;
  name: string;
  arguments: Record<string, unknown>;
  context?: unknown;
}

export interface Definition {
  name: string;
  description: string;
  parameters: Record<string, unknown>;
}

export type Output = Record<string, unknown> & { type: string; message: string };

// The runner bounds a call by its tool's time limit, which only it knows.
const CALL_TIMEOUT_MS = 3_600_000;
// The runner stores a call first, and asks for its review a moment later.
const MS_UNTIL_ASKED = 200;
const PENDING = ["operation_started", "operation_in_progress"];

// In the order that a call goes through them, so that none slips between their two lists.
const UNSTARTED = ["awaiting_review", "queued"] as const;

export const isFinal = ({ status }: Operation) => ![...UNSTARTED, "running"].includes(status);

export const outputOf = (answer: Answer) => parse(answer.output) as Output;

const textIn = (value: unknown) => (typeof value === "string" ? value : undefined);

function resultOf(answer: Answer): ToolResult {
  const { type, message, data, ...more } = outputOf(answer);
  const { success = true, output } = answer;
  // A tool's own answer may have any type, and must not pass for a reviewer's or the runner's.
  const refusal = success ? undefined : type;
  return {
    success,
    type,
    message,
    data,
    reviewMessage: textIn(more.review_message),
    stopped: type === "rejected" && !!more.stopped,
    revise: refusal === "rejected" && more.revise === true,
    connectUrl: refusal === "need_connection" ? textIn(more.connect_url) : undefined,
    output,
  };
}

export function unfinishedOperation(answer: Answer): string | undefined {
  const { type, tool_name, operation_id } = outputOf(answer);
  // `get_operation` speaks of another call's operation.
  return PENDING.includes(type) && tool_name === answer.toolName ? String(operation_id) : undefined;
}

export function checkedArguments(given: unknown): Call["arguments"] {
  const copy = plain(given ?? {});
  if (!isObject(copy)) throw new InvalidData("A tool's arguments must be a JSON object");
  return copy;
}

export class Calls {
  /** For each operation that the run follows: whether this opening is known to have made it. */
  readonly unfinished = new Map<string, boolean>();
  hasCalled = false;

  /** The first answers of the calls that the runner has not stored: reads and refusals. */
  private readonly unstored = new WeakSet<Answer>();
  private readonly revisions = new Revisions();
  private readonly keyless = new KeylessCalls(async () =>
    (await this.definitions({ stored: true })).map(({ name }) => name),
  );

  constructor(private readonly attempt: Attempt) {}

  private get runner(): Service {
    const { settings } = this.attempt;
    return new Service("The tool runner", settings.toolsUrl(), settings);
  }

  async definitions(query: { stored?: boolean } = {}): Promise<Definition[]> {
    const request = { query, signal: this.attempt.waitSignal };
    const tools = await this.runner.call("get", "/api/tools", request);
    return tools.map((tool) => tool.function as Definition);
  }

  async call(name: string, given: unknown, options: CallOptions): Promise<ToolResult> {
    const { key, context, ...rest } = options;
    refuseUnknown(rest);
    const { pauseAfterMs, timeline } = this.attempt;
    const asked = {
      name: checkedId("A tool's name", name),
      arguments: checkedArguments(given),
      context,
    };
    const send = async () => {
      const sent = await this.sendLatest({ ...asked, id: await timeline.idFor("call", name, key) });
      const answer = await this.final(sent.call, sent.answer, pauseAfterMs);
      const result = resultOf(answer);
      const isStored = !this.unstored.has(answer);
      const isHalted = result.type === "cancelled" && outputOf(answer).cancelled_by === "stop";
      const metAStop = result.stopped || isHalted;
      if (result.revise) this.revisions.sentBack.add(sent.call.id);
      else if (isKeyless(options) && isStored && !metAStop) this.keyless.returned.add(name);
      return result;
    };
    return isKeyless(options) ? this.keyless.onlyCallOf(name, send) : send();
  }

  /** Sends the call, or its successor if it has been sent back. */
  private async sendLatest(first: Call): Promise<{ call: Call; answer: Answer }> {
    const call = { ...first, id: (await this.revisions.latest(first.id)).id };
    try {
      return { call, answer: await this.send(call) };
    } catch (error) {
      const isChanged = error instanceof ApiError && error.code === "call_changed";
      const earlier = isChanged && (await this.find(call.id))?.result;
      if (!(earlier && resultOf(earlier).revise)) throw error;
      this.revisions.sentBack.add(call.id);
      return this.sendLatest(first);
    }
  }

  /** Sending the same call again runs nothing, and finds the same result. */
  post(call: Call, signal: AbortSignal): Promise<Answer> {
    const { options, settings, timeline } = this.attempt;
    const body = {
      session_id: timeline.runId,
      tool_call_id: call.id,
      name: call.name,
      arguments: call.arguments,
      context: call.context,
      user_id: timeline.whose.user_id,
      groups: [...(options.groups ?? [])],
      agent: settings.isAgentKey ? undefined : timeline.whose.graph_id,
      resume_queue: options.resumeQueue,
      opening: timeline.opening,
    };
    return this.runner.call("post", "/api/tools/call", {
      body,
      signal,
      timeoutMs: CALL_TIMEOUT_MS,
    });
  }

  /** Posts a call that the run then answers for: it shows it, and may withdraw it. */
  async send(call: Call): Promise<Answer> {
    this.hasCalled = true;
    const step = newStep(call.id, call.name, call.arguments);
    const answer = await this.attempt.create((signal) => this.post(call, signal));
    const operationId = unfinishedOperation(answer);
    if (operationId) {
      this.unfinished.set(operationId, this.unfinished.get(operationId) ?? false);
    } else if (!(await this.find(call.id))) {
      this.unstored.add(answer);
      // The runner shows watchers the calls that it stores, but not reads or refusals.
      const status = answer.success ? "COMPLETED" : "FAILED";
      this.attempt.timeline.showStep(step, { status, output: outputOf(answer) });
    }
    return answer;
  }

  /** Follows a call from its first answer to its result. */
  async final(call: Call, answer: Answer, pauseAfterMs: number): Promise<Answer> {
    const operationId = unfinishedOperation(answer);
    if (!operationId) return answer;
    const reviewUrl = textIn(outputOf(answer).review_url);
    // Where retention has dropped the result, the repeat is refused with that cause.
    return (await this.follow(operationId, reviewUrl, pauseAfterMs)).result ?? this.send(call);
  }

  async find(callId: string): Promise<Operation | undefined> {
    const page = await this.operations({ tool_call_id: callId }, this.attempt.waitSignal);
    return page.items[0];
  }

  async withdraw(isChosen: (call: Operation) => boolean, signal: AbortSignal): Promise<void> {
    for (const status of UNSTARTED) {
      let cursor: string | undefined;
      do {
        const page = await this.operations({ status, cursor }, signal);
        for (const { operation_id } of page.items.filter(isChosen)) {
          await this.cancelUnlessStarted(operation_id, signal);
        }
        cursor = page.next_cursor ?? undefined;
      } while (cursor);
    }
  }

  private operations(
    filters: { tool_call_id?: string; status?: Operation["status"]; cursor?: string },
    signal: AbortSignal,
  ) {
    const { runId, whose } = this.attempt.timeline;
    const query = { user_id: whose.user_id, session_id: runId, ...filters };
    return this.runner.call("get", "/api/tools/operations", { query, signal });
  }

  private async follow(
    id: string,
    reviewUrl: string | undefined,
    pauseAfterMs: number,
  ): Promise<Operation> {
    const { attempt } = this;
    const signal = attempt.waitSignal;
    const pauseAt = performance.now() + pauseAfterMs;
    let operation = await this.operation(id, signal);
    this.unfinished.set(id, operation.opening === attempt.timeline.opening);
    while (!isFinal(operation)) {
      let ms = Infinity;
      if (operation.status === "awaiting_review") {
        // The runner hears of a decision a moment late, so the review has the last word: a run
        // that was resumed for that decision must not pause again.
        const review = await attempt.findReview(id);
        if (!review) {
          ms = MS_UNTIL_ASKED;
        } else if (review.status === "WAITING") {
          await attempt.beginWait(review);
          ms = pauseAt - performance.now();
          if (ms <= 0) throw new Paused(id, reviewUrl);
        }
      }
      operation = await held(ms, signal, (wait) => this.operation(id, signal, wait), isFinal);
    }
    this.unfinished.delete(id);
    attempt.endWait(id);
    return operation;
  }

  /** With the run's id, since reading a result gives the run the marks of its call. */
  operation(id: string, signal: AbortSignal, wait = 0): Promise<Operation> {
    const query = { wait, session_id: this.attempt.timeline.runId };
    const request = { path: { operation_id: id }, query, signal };
    return this.runner.call("get", "/api/tools/operations/{operation_id}", request);
  }

  /** Cutting off a running tool would lose its outcome. */
  cancelUnlessStarted(id: string, signal: AbortSignal): Promise<Operation> {
    const query = { unless_started: true, session_id: this.attempt.timeline.runId };
    const request = { path: { operation_id: id }, query, signal };
    return this.runner.call("post", "/api/tools/operations/{operation_id}/cancel", request);
  }
}
