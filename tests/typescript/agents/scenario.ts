/** Runs the scenario that the command line names, and prints what happens as lines of JSON. */

import { inspect } from "node:util";
import { HandrailError, type Rejected, Run, type RunOptions } from "handrail-sdk";

export const REFUND = { order_id: "A-1042", amount: 100 };

const [name = "", options = "{}"] = process.argv.slice(2);
export const given: Partial<RunOptions> = JSON.parse(options);
export const interrupted = new AbortController();
process.once("SIGINT", () => interrupted.abort());

export function say(kind: string, value: unknown) {
  const text = JSON.stringify([kind, value], (_, v) => (typeof v === "bigint" ? `${v}n` : v));
  console.log(`said ${text}`);
}

export function open<T>(body: (run: Run) => T | Promise<T>, more?: Partial<RunOptions>) {
  const usual: RunOptions = {
    userId: "owner",
    runId: "r",
    signal: interrupted.signal,
    onWait: (review) => say("waits", review.node_exec_id),
  };
  return Run.open("desk", { ...usual, ...given, ...more }, body);
}

function described(error: unknown) {
  const { name, message, review } = error as Rejected;
  const printed = inspect(error);
  return { ...(error instanceof HandrailError && error), name, message, review, printed };
}

/** Lets `tamper` see each request, and the real service's answer, before the SDK does. */
export function onAnswer(tamper: (url: string, body: string) => unknown) {
  const realFetch = fetch;
  globalThis.fetch = async (url, init) => {
    const response = await realFetch(url, init);
    await tamper(String(url), String(init?.body));
    return response;
  };
}

export async function play(scenarios: Record<string, () => Promise<unknown>>) {
  await scenarios[name]().then(
    (result) => say("result", result),
    (error) => say("error", described(error)),
  );
}
