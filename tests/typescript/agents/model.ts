import type { wrapLanguageModel } from "ai";
import { say } from "./scenario.js";

export const call = (toolCallId: string, toolName: string, input: unknown) => ({
  type: "tool-call" as const,
  toolCallId,
  toolName,
  input: typeof input === "string" ? input : JSON.stringify(input),
});

const usage = {
  inputTokens: { total: 0, noCache: 0, cacheRead: 0, cacheWrite: 0 },
  outputTokens: { total: 0, text: 0, reasoning: 0 },
};

const STREAMED_DONE = [
  { type: "text-start", id: "t" },
  ...["Do", "ne"].map((delta) => ({ type: "text-delta", id: "t", delta })),
  { type: "text-end", id: "t" },
];

type Model = Parameters<typeof wrapLanguageModel>[0]["model"];
type Turn = ReturnType<typeof call>[];
export type Ending = "stop" | "tool-calls" | "length" | "content-filter" | "error" | "other";
type Message = { role: string; content: string | readonly { type: string; output?: unknown }[] };

/** Makes each turn's calls, then says "Done". It ignores aborts, and says what it was told. */
export const scripted = (...turns: Turn[]) => endingFirstWith("tool-calls", ...turns);

/** As `scripted`. With no `ending`, the first reply's stream breaks off. */
export function endingFirstWith(ending: Ending | undefined, ...turns: Turn[]): Model {
  function answer(prompt: Message[]) {
    const last = prompt.at(-1);
    if (last?.role === "tool" && typeof last.content !== "string") {
      for (const { output } of last.content) say("told", output);
    }
    const turn = prompt.filter(({ role }) => role === "assistant").length;
    const calls = turns[turn] ?? [];
    const usual: Ending = calls.length ? "tool-calls" : "stop";
    const unified = turn ? usual : (ending ?? "other");
    const finish = { finishReason: { unified, raw: undefined }, usage };
    return { calls, finish, breaksOff: !turn && !ending };
  }
  return {
    specificationVersion: "v3",
    provider: "script",
    modelId: "script",
    supportedUrls: {},
    async doGenerate({ prompt }: { prompt: Message[] }) {
      const { calls, finish } = answer(prompt);
      const content = calls.length ? calls : [{ type: "text" as const, text: "Done" }];
      return { content, ...finish, warnings: [] };
    },
    async doStream({ prompt }: { prompt: Message[] }) {
      const { calls, finish, breaksOff } = answer(prompt);
      const stream = new ReadableStream({
        start(controller) {
          for (const part of calls.length ? calls : STREAMED_DONE) controller.enqueue(part);
          if (!breaksOff) controller.enqueue({ type: "finish", ...finish });
          controller.close();
        },
      });
      return { stream };
    },
  };
}
