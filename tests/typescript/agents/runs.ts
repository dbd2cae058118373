import { throws } from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { inspect } from "node:util";
import {
  AlreadyDone,
  Rejected,
  ResumeWorker,
  type Run,
  type RunOptions,
  type Step,
} from "handrail-sdk";
import { given, interrupted, onAnswer, open, REFUND, say } from "./scenario.js";

const act = (approved: unknown) => say("acted", approved);
const review = () => open((run) => run.review("offer", REFUND, { editable: true }, act));
const LESS = { ...REFUND, amount: 40 };
const isClaim = (body: string) => body.includes('"claim"');

export default {
  review,
  call: () => open((run) => run.callTool("refund", REFUND)),
  imitate: () => open((run) => run.callTool("imitate")),
  callTwice: () =>
    open(async (run) => [
      await run.callTool("refund", REFUND),
      await run.callTool("refund", REFUND),
    ]),

  // `whole_run` in test_runs.py is the same run in Python.
  whole: () =>
    open(async (run) => {
      await run.step("think", { inputs: { hard: true } }, (step) => {
        step.output = "thought";
        return "a secret";
      });
      const order_id = await run.ask("which", "Which order?");
      await run
        .review("offer", { order_id, amount: 100 }, { key: "é😀", editable: true }, act)
        .catch((error) => {
          if (!(error instanceof AlreadyDone)) throw error;
        });
      await run.callTool("look_up_order", { order_id });
      run.output = (await run.callTool("refund", { order_id, amount: 100 })).data;
      return run.output;
    }),

  options: () =>
    open(async (run) => {
      const options = {
        instructions: "Make an offer",
        context: { ticket: 3 },
        editSchema: { properties: { amount: { maximum: 100 } } },
        expiresInMs: 3_600_000,
      };
      await run.review("offer", REFUND, options, act);
    }),

  /** Returns how many pieces it sent. */
  async write() {
    let pieces = 0;
    let kept: Step | undefined;
    onAnswer((_, body) => (pieces += body.split('"text_delta"').length - 1));
    await open((run) =>
      run.step("answer", async (step) => {
        kept = step;
        for (const piece of ["Hi \ud83d", "\ude00", "", ...".".repeat(500)]) step.write(piece);
        step.write(await run.ask("name", "Who is it?"));
        step.write("😀".repeat(70_000));
        throw new Error("broke off");
      }),
    ).catch(() => {});
    throws(() => kept?.write("Too late"), /before its function ends/);
    return pieces;
  },

  revise: () =>
    open(async (run) => {
      await run.review("offer", REFUND, act).catch((error) => {
        if (!(error instanceof Rejected && error.revise)) throw error;
        return run.review("offer", LESS, act);
      });
      const results = [await run.callTool("refund", REFUND), await run.callTool("refund", LESS)];
      return results.map(({ revise }) => revise);
    }),

  revised: () =>
    open(async (run) => [
      await run.review("offer", LESS, act).catch(({ name }) => name),
      (await run.callTool("refund", LESS)).data,
    ]),

  twoAtOnce: () => open((run) => Promise.all(["a", "b"].map((n) => run.review(n, REFUND, act)))),

  /** Its handler is aborted once, having asked for another review. Returns how often that was called. */
  async work() {
    let tries = 0;
    let noteRenewal = () => {};
    const renewed = new Promise<void>((resolve) => {
      noteRenewal = resolve;
    });
    onAnswer((url, body) => {
      const verb = url.match(/\/(done|renew)$/)?.[1];
      if (verb) say(verb, JSON.parse(body));
      if (verb === "renew") noteRenewal();
    });
    // Its only interval is that of the renewals.
    const every = setInterval;
    Object.assign(globalThis, { setInterval: (renew: () => void) => every(renew, 100) });
    const deploy = new AbortController();
    const askThenAbort = async (run: Run) => {
      await run.review("later", REFUND, act).catch(() => deploy.abort());
      run.signal.throwIfAborted();
    };
    const handler = () =>
      tries++ ? renewed.then(review) : open(askThenAbort, { signal: deploy.signal });
    const worker = new ResumeWorker("desk", handler, { apiKey: given.apiKey });
    await worker.serve({ signal: interrupted.signal });
    return tries;
  },

  tooManyCalls: () =>
    open(async (run) => {
      for (let n = 0; n < 20; n++) await run.callTool("look_up_order", { order_id: "A" });
    }),

  race: async () => {
    const endings = await Promise.allSettled(Array.from({ length: 12 }, review));
    return endings.map((ending) => (ending.status === "rejected" ? ending.reason.name : "acted"));
  },

  loseAnswers: () => {
    const seen = new Set<string>();
    onAnswer((url, body) => {
      if (seen.has(url + body)) return;
      seen.add(url + body);
      if (isClaim(body)) say("lost", "claim");
      throw new TypeError("fetch failed");
    });
    return open(async (run) => {
      await run.review("offer", REFUND, act);
      return (await run.callTool("refund", REFUND)).success;
    });
  },

  /** Returns the routes that it asked, other than for events. */
  async cycle() {
    const routes: string[] = [];
    onAnswer((url) => routes.push(new URL(url).pathname.split("/")[3] ?? ""));
    await review();
    return routes.filter((route) => route && route !== "self");
  },

  abortAtClaim: () => {
    onAnswer((_, body) => isClaim(body) && interrupted.abort());
    return review();
  },

  both: () =>
    open((run) => Promise.all([run.review("offer", REFUND, act), run.callTool("refund", REFUND)])),

  // Gives the status of each run's last event.
  endings: async () => {
    const statuses: Record<string, string> = {};
    onAnswer((url, body) => {
      for (const event of url.endsWith("/api/events") ? body.split("\n") : []) {
        const { id, status } = JSON.parse(event);
        if (id) statuses[id] = status;
      }
    });
    const both = (run: Run, key: string) => [
      run.review("offer", REFUND, { key, context: key }, act),
      run.callTool("refund", { ...REFUND, amount: 20 }, { key, context: key }),
    ];
    const reopen = async (runId: string, end: (run: Run) => unknown, options: object = {}) => {
      const earlier = (run: Run) => run.ask("earlier", "Which?", { context: "earlier" });
      const paused = { runId, pauseAfterMs: 0 };
      await open((run) => Promise.allSettled([earlier(run), ...both(run, "found")]), paused);
      let onWait = () => {};
      const allWait = new Promise<void>((resolve) => {
        let count = 0;
        onWait = () => ++count === 4 && resolve();
      });
      await open(
        async (run) => {
          if (runId === "left") return;
          void Promise.allSettled([...both(run, "found"), ...both(run, "made")]);
          await allWait;
          await end(run);
        },
        { runId, onWait, ...options },
      ).catch(() => {});
    };
    const fail = () => Promise.reject(new RangeError());
    const leaving = new AbortController();
    const abort = () => {
      leaving.abort();
      leaving.signal.throwIfAborted();
    };
    const late = new AbortController();
    const abortAndWithdraw = (run: Run) => {
      late.abort();
      return run.withdraw();
    };
    await Promise.all([
      reopen("left", fail),
      reopen("failed", fail),
      reopen("failedMayPause", fail, { pauseAfterMs: 0 }),
      reopen("aborted", abort, { signal: leaving.signal, pauseAfterMs: 0 }),
      reopen("withdrawn", (run) => run.withdraw(), { keepReviews: true, pauseAfterMs: 0 }),
      reopen("withdrawnLate", abortAndWithdraw, { keepReviews: true, signal: late.signal }),
    ]);
    return statuses;
  },

  repeats: () =>
    open(async (run) => {
      const refusal = (work: Promise<unknown>) => work.catch((e) => `${e.name}: ${e.message}`);
      const refund = () => run.callTool("refund", REFUND);
      const read = async () =>
        (await run.callTool("look_up_order", { order_id: "A-1042" })).success;
      const offer = () => run.review("offer", REFUND, act);
      const [, underWay] = await Promise.all([refund(), refusal(refund())]);
      return {
        underWay,
        returned: await refusal(refund()),
        reads: [...(await Promise.all([read(), read()])), await read()],
        review: await offer().then(() => refusal(offer())),
      };
    }),

  either: () => open((run) => Promise.any(["one", "two"].map((name) => run.ask(name, "Which?")))),

  failBesideAnAction: () =>
    open(async (run) => {
      let begin = () => {};
      const begun = new Promise<void>((resolve) => {
        begin = resolve;
      });
      await Promise.all([
        run.review("other", {}, act),
        run.review("offer", REFUND, async (approved) => {
          begin();
          await sleep(300);
          await run.step("inside", () => act(approved));
        }),
        begun.then(() => Promise.reject(new RangeError("a secret"))),
      ]);
    }),

  outcomes: () =>
    open(async (run) => {
      const reset = Object.assign(new Error(), { code: "ECONNRESET" });
      const errors = {
        bug: new RangeError("a secret"),
        timeout: new DOMException("a secret", "TimeoutError"),
        reset: new TypeError("fetch failed", { cause: reset }),
      };
      await Promise.allSettled([
        ...Object.entries(errors).map(([name, e]) => run.review(name, {}, () => Promise.reject(e))),
        run.review("own", {}, async (_, approval) => {
          await approval.report("failed", "Card declined");
          await approval.report("succeeded");
          throw new RangeError("a secret");
        }),
      ]);
    }),

  integers: () =>
    open(async (run) => {
      const data = { id: 1234567890123456789n, note: '\\" 1234567890123456789', rate: 1e-7 };
      await run.review("offer", data, { editable: true }, act);
    }),

  shown: () =>
    open(async (run) => {
      await run.step("hidden", () => {});
      await run.step("work.nan", { inputs: { rate: Number.NaN } }, () => {});
      await run.step("work.huge", { inputs: "x".repeat(5 * 1024 ** 2) }, () => {});
      for (let n = 0; n < 300; n++) await run.step("work.many", { inputs: n }, () => {});
      return inspect(run, { depth: null });
    }),

  mistakes: async () => {
    const cycle: Record<string, unknown> = {};
    cycle.self = cycle;
    const reviewing = (data: unknown) => () => open((run) => run.review("offer", data, act));
    const opening = (options: object) => () =>
      open((run) => run.callTool("refund"), options as RunOptions);
    const mistakes = {
      rounded: reviewing({ ids: [2 ** 60] }),
      nan: reviewing({ amount: Number.NaN }),
      map: reviewing({ lines: new Map() }),
      promise: reviewing(Promise.resolve()),
      date: reviewing({ at: new Date("soon") }),
      surrogate: reviewing({ note: "😀".slice(1) }),
      cycle: reviewing(cycle),
      noAction: () => open((run) => run.review("offer", {}, {} as never)),
      option: () => open((run) => run.review("offer", {}, { edit_schema: {} } as object, act)),
      afterwards: async () => (await open((run): Run => run)).review("offer", {}, act),
      misspelt: opening({ run_id: "r" }),
      user: opening({ userId: 7 }),
      dots: opening({ runId: ".." }),
      pause: opening({ pauseAfterMs: -1 }),
      outage: opening({ outageMs: "5" }),
      workersOutage: async () => new ResumeWorker("desk", act, { outageMs: Number.NaN }),
      address: opening({ toolsUrl: "localhost:8007" }),
      key: opening({ apiKey: "hr_a\nb" }),
      wrongKey: opening({ apiKey: "hr_wrong", keepReviews: true }),
    };
    const messages: Record<string, unknown> = {};
    for (const [name, mistake] of Object.entries(mistakes)) {
      messages[name] = await mistake().catch((error) => `${error.name}: ${error.message}`);
    }
    return messages;
  },
};
