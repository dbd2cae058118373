import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { generateText, type LanguageModel, type ModelMessage, stepCountIs, streamText } from "ai";
import type { Run } from "handrail-sdk";
import { handrailModel, handrailTools, withResults } from "handrail-sdk/ai";
import { call, type Ending, endingFirstWith, scripted } from "./model.js";
import { interrupted, onAnswer, open, REFUND } from "./scenario.js";

const SAVED = "saved.json";
const refund = (id: string, amount: number) => call(id, "refund", { ...REFUND, amount });
const lookUp = call("0", "look_up_order", { order_id: "A-1042" });

async function settings(run: Run, model: LanguageModel) {
  const tools = await handrailTools(run);
  const saved: ModelMessage[] = existsSync(SAVED)
    ? JSON.parse(readFileSync(SAVED, "utf8"))
    : [{ role: "user", content: "Refund it" }];
  const messages = await withResults(saved, tools);
  return { model, tools, messages, stopWhen: stepCountIs(10), abortSignal: run.signal };
}

const generate = (model: LanguageModel) =>
  open(async (run) => (await generateText(await settings(run, model))).text);

type Model = ReturnType<typeof scripted>;

/** Replies that are not whole, streamed and not, in runs that pause and runs that wait. */
async function cutOff(prepare: (model: Model) => Model, more: object = {}) {
  const endings: (Ending | undefined)[] = ["length", "content-filter", "error", "other", undefined];
  for (const pauseAfterMs of [0, undefined]) {
    await open(
      async (run) => {
        for (const ending of endings) {
          const model = prepare(endingFirstWith(ending, [refund("1", 3), refund("2", 100)]));
          const usual = { ...(await settings(run, model)), ...more };
          await generateText(usual);
          await streamText({ ...usual, onError() {} }).consumeStream();
        }
      },
      { pauseAfterMs },
    );
  }
}

const pauseInAStream = (prepare: (model: Model) => Model) =>
  open(async (run) => {
    const model = prepare(scripted([lookUp, refund("1", 100)]));
    const content = await streamText(await settings(run, model)).content;
    return content.map(({ type }) => type).sort();
  });

export default {
  cutOff: () => cutOff((model) => model),
  cutOffWrapped: () => cutOff(handrailModel),
  cutOffUnwatched: () => cutOff((model) => model, { telemetry: { isEnabled: false } }),
  pauseInAStream: () => pauseInAStream((model) => model),
  pauseInAWrappedStream: () => pauseInAStream(handrailModel),

  stream: () =>
    open(async (run) => {
      const model = scripted([lookUp], [refund("1", 100)]);
      await streamText(await settings(run, model)).consumeStream();
    }),

  abortTheStream: () =>
    open(
      async (run) => {
        const usual = await settings(run, scripted([refund("1", 100)]));
        await streamText({ ...usual, abortSignal: interrupted.signal }).consumeStream();
      },
      { signal: undefined },
    ),

  pause: () =>
    open(async (run) => {
      const usual = await settings(run, scripted([lookUp, refund("0a", 100), refund("0b", 50)]));
      const { content, response, text } = await generateText(usual);
      if (!content.some((part) => part.type === "tool-approval-request")) return text;
      writeFileSync(SAVED, JSON.stringify([...usual.messages, ...response.messages]));
      return "paused";
    }),

  approveInTheFramework: () =>
    open(async (run) => {
      const usual = await settings(run, scripted([refund("1", 100)]));
      const { content, response } = await generateText(usual);
      const answers = content
        .filter((part) => part.type === "tool-approval-request")
        .map(({ approvalId }) => ({
          type: "tool-approval-response" as const,
          approvalId,
          approved: true,
        }));
      const messages = [...usual.messages, ...response.messages];
      messages.push({ role: "tool", content: answers });
      return (await generateText({ ...usual, messages })).text;
    }),

  loseTheResult: () => {
    onAnswer((url, body) => {
      if (url.endsWith("/call") && body.includes('"amount":1}')) throw new TypeError("lost");
    });
    return generate(scripted([refund("1", 1)], [refund("2", 2)]));
  },

  /** An erasure first cancels a call, so only a poll that misses that moment meets it. */
  erasedWhileFollowed() {
    const realFetch = fetch;
    const erased = { code: "erased", detail: "This call was erased" };
    globalThis.fetch = async (url, init) =>
      /operations\/.*wait=[1-9]/.test(String(url))
        ? Response.json(erased, { status: 410 })
        : realFetch(url, init);
    return generate(scripted([refund("1", 100)]));
  },

  wayward: () =>
    generate(
      scripted(
        [refund("call_0", 1)],
        [refund("call_0", 1)],
        [refund("twice", 2), refund("twice", 3)],
        [call("a", "refund", '{"order_id": "A-1042", "amount": 1234567890123456789}')],
        [call("b", "refund", { order_id: "A-1042" })],
        [call("c", "refund", "[]")],
      ),
    ),

  photo: () => generate(scripted([call("1", "photo", "")])),
  unknown: () => open((run) => handrailTools(run, { only: ["refnud"] })),
};
