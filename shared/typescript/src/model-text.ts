/** Shows watchers what a streaming model writes, as a step. */

import type { Run } from "./run.js";
import { newStep, type State, type Step, stateAfter } from "./timeline.js";

const MODEL_STEP = "model";

interface Part {
  type: string;
  delta?: string;
  error?: unknown;
}

/** The same stream. Its step starts with its first text, so a reply of calls alone has none. */
export function showingText<P extends Part>(
  run: Run,
  stream: ReadableStream<P>,
): ReadableStream<P> {
  const { timeline, options } = run.attempt;
  const reader = stream.getReader();
  let step: Step | undefined;

  const write = (text: string) => {
    if (!step) {
      step = newStep(crypto.randomUUID(), MODEL_STEP, {});
      timeline.showStep(step, { status: "RUNNING" });
    }
    timeline.textOf(step).write(text);
  };
  const end = (state: State) => {
    if (step) timeline.showStep(step, state);
    step = undefined;
  };

  return new ReadableStream({
    async pull(to) {
      const { done, value: part } = await reader.read().catch((error) => {
        end(stateAfter(error, options.signal));
        throw error;
      });
      if (done || part.type === "finish") end({ status: "COMPLETED" });
      else if (part.type === "error") end(stateAfter(part.error, options.signal));
      else if (part.type === "text-delta" && part.delta) write(part.delta);
      if (done) to.close();
      else to.enqueue(part);
    },
    cancel(reason) {
      end({ status: "TERMINATED" });
      return reader.cancel(reason);
    },
  });
}
