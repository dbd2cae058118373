import type { LanguageModel } from "ai";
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

type Message = { role: string; content: string | readonly { type: string; output?: unknown }[] };

/** Makes each turn's calls, then says "Done". It ignores aborts, and says what it was told. */
export function scripted(...turns: ReturnType<typeof call>[][]): LanguageModel {
  function answer(prompt: Message[]) {
    const last = prompt.at(-1);
    if (last?.role === "tool" && typeof last.content !== "string") {
      for (const { output } of last.content) say("told", output);
    }
    const calls = turns[prompt.filter(({ role }) => role === "assistant").length] ?? [];
    const unified = calls.length ? ("tool-calls" as const) : ("stop" as const);
    return { calls, finish: { finishReason: { unified, raw: undefined }, usage } };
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
      const { calls, finish } = answer(prompt);
      const stream = new ReadableStream({
        start(controller) {
          for (const part of [...calls, { type: "finish", ...finish }]) controller.enqueue(part);
          controller.close();
        },
      });
      return { stream };
    },
  };
}
