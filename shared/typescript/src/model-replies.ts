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

/** `ai` 7 lets us wrap every model call. It also never executes a tool after an unfit ending. */
const { registerTelemetry } = { ...ai } as { registerTelemetry?: (integration: object) => void };
export const IS_VERSION_7 = registerTelemetry !== undefined;
const runOfSchema = new WeakMap<object, Run>();
const watchedStreams = new WeakSet<object>();
const watchedTools = new Set<string | undefined>();
/** By run, since models use their ids again. */
const wholeCalls = new WeakMap<Run, Set<string>>();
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
  if (!wholeCalls.has(run)) wholeCalls.set(run, new Set());
}

/** Of all that makes up a tool, only its schema reaches the model as the same object. */
export function runOfTool(tools: Offered[], name?: string): Run | undefined {
  return runOfSchema.get(tools.find((tool) => tool.name === name)?.inputSchema ?? {});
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
export function isUnscreened(run: Run, toolName: string, toolCallId: string): boolean {
  return IS_VERSION_7 && !wholeCalls.get(run)?.has(keyOf({ toolName, toolCallId }));
}

/** The reply with its unfit calls spoilt, and with its streamed text shown in its run. */
export function watched<R extends Reply>(
  reply: R,
  tools: Offered[] = [],
  run = tools.map(({ inputSchema = {} }) => runOfSchema.get(inputSchema)).find(Boolean),
): R {
  if (!("stream" in reply)) {
    const content = reply.content.map((part) => judged(part, reply.finishReason, tools));
    return { ...reply, content };
  }
  // `ai` 7 also hands us what has been through `handrailModel`.
  if (watchedStreams.has(reply.stream)) return reply;
  const shown = run ? showingText(run, reply.stream) : reply.stream;
  const stream = shown.pipeThrough(holdingCalls(tools));
  watchedStreams.add(stream);
  return { ...reply, stream };
}

/** A stream gives its calls before its ending, so ours, and any calls after them, are held. */
function holdingCalls(tools: Offered[]): TransformStream<Part, Part> {
  const held: Part[] = [];
  const release = (to: TransformStreamDefaultController<Part>, ending: Ending = NO_ENDING) => {
    for (const call of held.splice(0)) to.enqueue(judged(call, ending, tools));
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

function judged(part: Part, ending: Ending, tools: Offered[]): Part & { input?: string } {
  if (!isOurs(part)) return part;
  const run = runOfTool(tools, part.toolName);
  const whole = run && wholeCalls.get(run);
  if (WHOLE.includes(ending.unified)) {
    whole?.add(keyOf(part));
    return part;
  }
  whole?.delete(keyOf(part));
  return { ...part, input: JSON.stringify({ [UNFIT]: ending.raw ?? ending.unified }) };
}

function isOurs(part: Part): boolean {
  return part.type === "tool-call" && !part.providerExecuted && watchedTools.has(part.toolName);
}

function keyOf({ toolName, toolCallId }: Pick<Part, "toolName" | "toolCallId">): string {
  return `${toolName} ${toolCallId}`;
}
