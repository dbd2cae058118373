/** Finding calls in the AI SDK's messages, and putting results there. It does no I/O. */

import type { ModelMessage, ToolCallPart, ToolResultPart } from "ai";
import type { ModelCall } from "./model-calls.js";

type Part = Exclude<ModelMessage["content"], string>[number];
export type ToolOutput = ToolResultPart["output"];

export interface SavedCall {
  part: ToolCallPart;
  call: ModelCall;
  /** Where its assistant message is. */
  at: number;
  result?: ToolResultPart;
  /** Whether it stopped for the AI SDK's approval. */
  wasPaused: boolean;
  /** The answer to that approval. */
  answer?: { approved: boolean; reason?: string };
  /** Whether anything but tool messages follows it. */
  wentOn: boolean;
}

function partsOf({ content }: ModelMessage): Part[] {
  return typeof content === "string" ? [] : content;
}

/** Some models reuse ids, so a conversation's second `call_0` is `call_0_2`, as in Python. */
function numbered(toolCallId: string, count: number): string {
  const id = toolCallId || "call";
  return count > 1 ? `${id}_${count}` : id;
}

export function savedCalls(messages: ModelMessage[]): SavedCall[] {
  const lastTurn = messages.map(({ role }) => role === "tool").lastIndexOf(false);
  const calls: SavedCall[] = [];
  const latest = new Map<string, { count: number; calls: SavedCall[] }>();
  const byApproval = new Map<string, SavedCall[]>();
  for (const [at, message] of messages.entries()) {
    for (const part of partsOf(message)) {
      const before = "toolCallId" in part ? latest.get(part.toolCallId) : undefined;
      if (part.type === "tool-call") {
        const twins = before?.calls[0]?.at === at ? before.calls : [];
        const count = (before?.count ?? 0) + (twins.length ? 0 : 1);
        const id = numbered(part.toolCallId, count);
        const call = { id, name: part.toolName, input: part.input, isNew: false };
        const saved = { part, call, at, wasPaused: false, wentOn: at < lastTurn };
        latest.set(part.toolCallId, { count, calls: [...twins, saved] });
        calls.push(saved);
      } else if (part.type === "tool-result") {
        const saved = before?.calls.find(({ result }) => !result);
        if (saved) saved.result = part;
      } else if (part.type === "tool-approval-request") {
        byApproval.set(part.approvalId, before?.calls ?? []);
        for (const saved of before?.calls ?? []) saved.wasPaused = true;
      } else if (part.type === "tool-approval-response") {
        for (const saved of byApproval.get(part.approvalId) ?? []) saved.answer = part;
      }
    }
  }
  return calls;
}

/** The call that the AI SDK gives a tool. A new one is not yet in `messages`. */
export function callAt(
  name: string,
  input: unknown,
  { toolCallId, messages }: { toolCallId: string; messages: ModelMessage[] },
): ModelCall {
  const earlier = savedCalls(messages).filter(({ part }) => part.toolCallId === toolCallId);
  const isNew = !earlier.some(({ wasPaused, wentOn, result }) => wasPaused && !wentOn && !result);
  const turns = new Set(earlier.map(({ at }) => at)).size;
  return { id: numbered(toolCallId, turns + Number(isNew)), name, input, isNew };
}

/** The reason, if the call was denied in the AI SDK and the model would be told only that. */
export function denialOf({ answer, result }: SavedCall): { reason?: string } | undefined {
  if (result?.output.type === "execution-denied") return result.output;
  // A chat's saved denial comes back as an error.
  const isUntold = !result || result.output.type === "error-text";
  return answer?.approved === false && isUntold ? answer : undefined;
}

/** `messages` with these outputs, each in the last tool message of its call's turn. */
export function withOutputs(
  messages: ModelMessage[],
  outputs: Map<SavedCall, ToolOutput>,
): ModelMessage[] {
  if (!outputs.size) return messages;
  const replaced = new Set<unknown>([...outputs.keys()].map(({ result }) => result));
  const changed: ModelMessage[] = [];
  let due: ToolResultPart[] = [];
  for (const [at, message] of messages.entries()) {
    for (const [{ part, at: callAt }, output] of outputs) {
      const { toolCallId, toolName } = part;
      if (callAt === at) due.push({ type: "tool-result", toolCallId, toolName, output });
    }
    const own = message.role === "tool" ? message.content.filter((p) => !replaced.has(p)) : [];
    if (message.role !== "tool") changed.push(message);
    // The AI SDK looks for your own approvals in the last message alone.
    const content = messages[at + 1]?.role === "tool" ? own : [...own, ...due];
    if (content.length)
      changed.push({ ...(message.role === "tool" && message), role: "tool", content });
    if (content !== own) due = [];
  }
  return changed;
}

export function textOf(output: ToolOutput): string {
  if (output.type === "text" || output.type === "error-text") return output.value;
  return output.type === "json" ? JSON.stringify(output.value) : "";
}

export function usersTexts(messages: ModelMessage[]): string[] {
  return messages
    .filter((message) => message.role === "user")
    .flatMap(({ content }) =>
      typeof content === "string" ? content : content.map((p) => (p.type === "text" ? p.text : "")),
    );
}

/** `messages` with each text of the user's changed, or itself if none is. */
export function withUsersTexts(
  messages: ModelMessage[],
  change: (text: string) => string,
): ModelMessage[] {
  if (usersTexts(messages).every((text) => change(text) === text)) return messages;
  return messages.map((message) => {
    if (message.role !== "user") return message;
    const { content } = message;
    if (typeof content === "string") return { ...message, content: change(content) };
    const parts = content.map((p) => (p.type === "text" ? { ...p, text: change(p.text) } : p));
    return { ...message, content: parts };
  });
}

/** The user's newest words stay last, since they are what the model is to answer. */
export function withNotices(messages: ModelMessage[], notices: string[]): ModelMessage[] {
  if (!notices.length) return messages;
  const at = messages.length - Number(messages.at(-1)?.role === "user");
  const added = notices.map((content) => ({ role: "user" as const, content }));
  return [...messages.slice(0, at), ...added, ...messages.slice(at)];
}
