/** A run's calls of the tool runner's tools. The run is their session. */

import type { Attempt } from "./attempt.js";
import { ApiError, InvalidData, Paused, type Review } from "./errors.js";
import { checkedId } from "./ids.js";
import { isObject, parse, plain } from "./json.js";
import { type CallOptions, refuseUnknown } from "./options.js";
import { held, type Schemas, Service } from "./service.js";
import { newStep } from "./timeline.js";

export type Answer = Schemas["StreamToolOutputAvailable"];
type Operation = Schemas["Operation"];

export interface ToolResult<Data = unknown> {
  success: boolean;
  /** Such as `result`, `error` or `rejected`. */
  type: string;
  message: string;
  /** What the tool returned, if it succeeded. */
  data?: Data;
  /** Whether a stop refused the call. Nothing was stored, so it can be repeated later. */
  stopped: boolean;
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

const isUnstarted = ({ status }: Operation) => status === "awaiting_review" || status === "queued";
const isFinal = (operation: Operation) => !isUnstarted(operation) && operation.status !== "running";

export const outputOf = (answer: Answer) => parse(answer.output) as Output;

function unfinishedOperation(answer: Answer): string | undefined {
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
  readonly unfinished = new Set<string>();

  constructor(private readonly attempt: Attempt) {}

  private get runner(): Service {
    const { settings } = this.attempt;
    return new Service("The tool runner", settings.toolsUrl(), settings);
  }

  async definitions(): Promise<Definition[]> {
    const tools = await this.runner.call("get", "/api/tools", { signal: this.attempt.waitSignal });
    return tools.map((tool) => tool.function as Definition);
  }

  async call(name: string, given: unknown, options: CallOptions): Promise<ToolResult> {
    const { key, context, ...rest } = options;
    refuseUnknown(rest);
    const { pauseAfterMs, timeline } = this.attempt;
    const call = {
      name: checkedId("A tool's name", name),
      arguments: checkedArguments(given),
      context,
      id: await timeline.idFor("call", name, key),
    };
    const answer = await this.final(call, await this.send(call), pauseAfterMs);
    const { type, message, data, stopped } = outputOf(answer);
    const { success = true, output } = answer;
    return { success, type, message, data, stopped: type === "rejected" && !!stopped, output };
  }

  /** Sending the same call again runs nothing, and finds the same result. */
  async send(call: Call): Promise<Answer> {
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
    };
    const step = newStep(call.id, call.name, call.arguments);
    const answer = await this.attempt.create((signal) =>
      this.runner.call("post", "/api/tools/call", { body, signal, timeoutMs: CALL_TIMEOUT_MS }),
    );
    const operationId = unfinishedOperation(answer);
    if (operationId) {
      this.unfinished.add(operationId);
    } else if (!(await this.isStored(call.id))) {
      // The runner shows watchers the calls that it stores, but not reads or refusals.
      const status = answer.success ? "COMPLETED" : "FAILED";
      timeline.showStep(step, { status, output: outputOf(answer) });
    }
    return answer;
  }

  /** Follows a call from its first answer to its result. */
  async final(call: Call, answer: Answer, pauseAfterMs: number): Promise<Answer> {
    const operationId = unfinishedOperation(answer);
    if (!operationId) return answer;
    // Where retention has dropped the result, the repeat is refused with that cause.
    return (await this.follow(operationId, pauseAfterMs)).result ?? this.send(call);
  }

  async isStored(callId: string): Promise<boolean> {
    const { timeline, waitSignal: signal } = this.attempt;
    const whose = { user_id: timeline.whose.user_id, session_id: timeline.runId };
    let cursor: string | undefined;
    // A runner that cannot filter by the id lists the whole session.
    do {
      const query = { ...whose, tool_call_id: callId, cursor };
      const page = await this.runner.call("get", "/api/tools/operations", { query, signal });
      if (page.items.some((each) => each.tool_call_id === callId)) return true;
      cursor = page.next_cursor ?? undefined;
    } while (cursor);
    return false;
  }

  /** Cancels what has not started. Cutting off a running tool would lose its outcome. */
  async withdraw(signal: AbortSignal): Promise<void> {
    for (const id of this.unfinished) {
      if (isUnstarted(await this.operation(id, signal))) {
        const request = { path: { operation_id: id }, signal };
        await this.runner.call("post", "/api/tools/operations/{operation_id}/cancel", request);
      }
    }
  }

  private async follow(id: string, pauseAfterMs: number): Promise<Operation> {
    const { attempt } = this;
    const signal = attempt.waitSignal;
    const pauseAt = performance.now() + pauseAfterMs;
    let operation = await this.operation(id, signal);
    while (!isFinal(operation)) {
      let ms = Infinity;
      if (operation.status === "awaiting_review") {
        // The runner hears of a decision a moment late, so the review has the last word: a run
        // that was resumed for that decision must not pause again.
        const review = await this.findReview(id);
        if (!review) {
          ms = MS_UNTIL_ASKED;
        } else if (review.status === "WAITING") {
          await attempt.beginWait(review);
          ms = pauseAt - performance.now();
          if (ms <= 0) throw new Paused(id);
        }
      }
      operation = await held(ms, signal, (wait) => this.operation(id, signal, wait), isFinal);
    }
    this.unfinished.delete(id);
    attempt.endWait(id);
    return operation;
  }

  private operation(id: string, signal: AbortSignal, wait = 0): Promise<Operation> {
    const request = { path: { operation_id: id }, query: { wait }, signal };
    return this.runner.call("get", "/api/tools/operations/{operation_id}", request);
  }

  private async findReview(id: string): Promise<Review | undefined> {
    const { reviewService, waitSignal: signal } = this.attempt;
    try {
      const request = { path: { node_exec_id: id }, signal };
      return await reviewService.call("get", "/api/review/items/{node_exec_id}", request);
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "not_found")) throw error;
    }
  }
}
