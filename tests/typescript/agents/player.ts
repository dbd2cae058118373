/** Plays the scenario that each line of standard input names, as if in a process of its own. */

import { once } from "node:events";
import { createInterface } from "node:readline";
import { inspect } from "node:util";
import { HandrailError, type Rejected } from "handrail-sdk";
import { begin, interrupted, say } from "./scenario.js";

/** What a scenario may replace. */
const originals = { fetch, setInterval };

function described(error: unknown) {
  const { name, message, review } = error as Rejected;
  const printed = inspect(error);
  return { ...(error instanceof HandrailError && error), name, message, review, printed };
}

process.on("SIGINT", () => interrupted.abort());

for await (const line of createInterface(process.stdin)) {
  const { file, scenario, options, env, folder } = JSON.parse(line);
  const { default: scenarios } = await import(`./${file}`);
  Object.assign(globalThis, originals);
  process.env = env;
  process.chdir(folder);
  begin(options);
  process.stdin.unref();
  scenarios[scenario]().then(
    (result: unknown) => say("result", result),
    (error: unknown) => say("error", described(error)),
  );
  // A timer or a request that is left behind would keep a user's process alive, and holds this up.
  await once(process, "beforeExit");
  process.stdin.ref();
  console.log("would exit");
}
