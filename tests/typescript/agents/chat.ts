/** One turn of a chat, whose messages the test keeps in a file and adds to. */

import { readFileSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { stepCountIs, streamText } from "ai";
import type { Run } from "handrail-sdk";
import { handrailModel, handrailTools, withResults } from "handrail-sdk/ai";
import { call, scripted } from "./model.js";
import { interrupted, open, REFUND, say } from "./scenario.js";

const SAVED = "chat.json";

async function turn(run: Run, prepare = withResults, wrap = handrailModel) {
  const model = scripted([call("1", "refund", REFUND)]);
  const { doStream } = model;
  model.doStream = (options: Parameters<typeof doStream>[0]) => {
    say("asked", options);
    return doStream(options as never) as never;
  };
  const tools = await handrailTools(run);
  const messages = await prepare(JSON.parse(readFileSync(SAVED, "utf8")), tools);
  const { response } = streamText({
    model: wrap(model),
    tools,
    messages,
    stopWhen: stepCountIs(10),
    abortSignal: run.signal,
  });
  writeFileSync(SAVED, JSON.stringify([...messages, ...(await response).messages]));
  return Object.fromEntries([...run.pauses].map(([id, pause]) => [id, { ...pause }]));
}

const asItIs = (value: unknown) => value as never;
const pausing = { pauseAfterMs: 0 };

export default {
  turn: () => open(turn, pausing),
  turnAsItIs: () => open((run) => turn(run, asItIs), pausing),
  turnWithNoWrapper: () => open((run) => turn(run, asItIs, asItIs), pausing),
  /** A turn that pauses and, once the test interrupts, a second turn in the same opening. */
  twoTurns() {
    const twoTurns = async (run: Run) => {
      await turn(run);
      say("paused", true);
      await sleep(60_000, null, { signal: interrupted.signal }).catch(() => {});
      return turn(run);
    };
    return open(twoTurns, { ...pausing, signal: undefined });
  },
  abortedTurn() {
    const aborted = new AbortController();
    const turnThenAbort = async (run: Run) => {
      await turn(run);
      aborted.abort();
      run.signal.throwIfAborted();
    };
    return open(turnThenAbort, { ...pausing, signal: aborted.signal });
  },
};
