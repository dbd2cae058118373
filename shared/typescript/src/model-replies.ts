/**
 * Keeps the calls of a reply that was cut off or discarded from running. The AI SDK tells a tool
 * nothing of its reply, so we look where the reply leaves the model.
 */

import * as ai from "ai";
import { showingText } from "./model-text.js";
import type { Run } from "./run.js";

/** What we read of a reply's content, or of its stream. It is the same in `ai` 6 and 7. */
interface Part {
  type: string;
  toolCallId?: string;
  toolName?: string;
  providerExecuted?: boolean;
  finishReason?: Ending;
}

interface Ending {
  unified: string;
  raw?: string | undefined;
}

export type Reply = { content: Part[]; finishReason: Ending } | { stream: ReadableStream<Part> };

/** A tool, as the AI SDK offers it to a model. */
export interface Offered {
  name: string;
  inputSchema?: object;
}

const WHOLE = ["stop", "tool-calls"];
const NO_ENDING = { unified: "no ending" };
/** The only key of the input that takes the place of an unfit call's own. */
const UNFIT = "REPLY_ENDED_EARLY";
const MAX_REMEMBERED_CALLS = 10_000;

/** `ai` 7 lets us wrap every model call. It also never executes a tool after an unfit ending. */
const { registerTelemetry } = { ...ai } as { registerTelemetry?: (integration: object) => void };
export const IS_VERSION_7 = registerTelemetry !== undefined;
const runOfSchema = new WeakMap<object, Run>();
const watchedStreams = new WeakSet<object>();
const watchedTools = new Set<string | undefined>();
const wholeCalls = new Set<string>();
let isRegistered = false;

/** In `ai` 7, has each model call go through `integration`. Only the first one is taken. */
export function seeModelCalls(integration: object): void {
  if (!isRegistered) registerTelemetry?.(integration);
  isRegistered = true;
}

/** From now on, look at each reply that calls this tool. */
export function watchCallsOf(run: Run, toolName: string, schema: object): void {
  watchedTools.add(toolName);
  runOfSchema.set(schema, run);
}

/** Of all that makes up a tool, only its schema reaches the model as the same object. */
export function runOfTool(tool?: Offered): Run | undefined {
  return runOfSchema.get(tool?.inputSchema ?? {});
}

/** For a tool's schema. The AI SDK gives the model this error, and neither asks nor executes. */
export function refuseUnfit(value: unknown) {
  const ending = (value as Record<string, unknown> | null)?.[UNFIT];
  if (ending === undefined) return { success: true as const, value };
  const message =
    `This call was not run, because your reply was cut off or discarded (${ending}), and its ` +
    "arguments may be incomplete. If it is still needed, make it again in a shorter reply.";
  return { success: false as const, error: new Error(message) };
}

/** Whether the call must wait for `execute`, by which time `ai` 7 has seen its reply's ending. */
export function isUnscreened(toolName: string, toolCallId: string): boolean {
  return IS_VERSION_7 && !wholeCalls.has(keyOf({ toolName, toolCallId }));
}

/** The reply with its unfit calls spoilt, and with its streamed text shown in its run. */
export function watched<R extends Reply>(
  reply: R,
  tools: Offered[] = [],
  run = tools.map(runOfTool).find(Boolean),
): R {
  if (!("stream" in reply)) {
    return { ...reply, content: reply.content.map((part) => judged(part, reply.finishReason)) };
  }
  // `ai` 7 also hands us what has been through `handrailModel`.
  if (watchedStreams.has(reply.stream)) return reply;
  const stream = (run ? showingText(run, reply.stream) : reply.stream).pipeThrough(holdingCalls());
  watchedStreams.add(stream);
  return { ...reply, stream };
}

/** A stream gives its calls before its ending, so ours, and any calls after them, are held. */
function holdingCalls(): TransformStream<Part, Part> {
  const held: Part[] = [];
  const release = (to: TransformStreamDefaultController<Part>, ending: Ending = NO_ENDING) => {
    for (const call of held.splice(0)) to.enqueue(judged(call, ending));
  };
  return new TransformStream({
    transform(part, to) {
      if (part.type === "finish") release(to, part.finishReason);
      if (isOurs(part) || (held.length && part.type === "tool-call")) held.push(part);
      else to.enqueue(part);
    },
    flush: (to) => release(to),
  });
}

function judged(part: Part, ending: Ending): Part & { input?: string } {
  if (!isOurs(part)) return part;
  wholeCalls.delete(keyOf(part));
  if (!WHOLE.includes(ending.unified)) {
    return { ...part, input: JSON.stringify({ [UNFIT]: ending.raw ?? ending.unified }) };
  }
  const [oldest = ""] = wholeCalls;
  if (wholeCalls.size >= MAX_REMEMBERED_CALLS) wholeCalls.delete(oldest);
  wholeCalls.add(keyOf(part));
  return part;
}

function isOurs(part: Part): boolean {
  return part.type === "tool-call" && !part.providerExecuted && watchedTools.has(part.toolName);
}

function keyOf({ toolName, toolCallId }: Pick<Part, "toolName" | "toolCallId">): string {
  return `${toolName} ${toolCallId}`;
}
