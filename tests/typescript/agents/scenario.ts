/** What the scenarios share. Each prints what happens as lines of JSON. */

import { Run, type RunOptions } from "handrail-sdk";

export const REFUND = { order_id: "A-1042", amount: 100 };

/** The test's options for the scenario that is being played. */
export let given: Partial<RunOptions> = {};
export let interrupted = new AbortController();

export function begin(options: Partial<RunOptions>) {
  given = options;
  interrupted = new AbortController();
}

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

/** Lets `tamper` see each request, and the real service's answer, before the SDK does. */
export function onAnswer(tamper: (url: string, body: string) => unknown) {
  const realFetch = fetch;
  globalThis.fetch = async (url, init) => {
    const response = await realFetch(url, init);
    await tamper(String(url), String(init?.body));
    return response;
  };
}
