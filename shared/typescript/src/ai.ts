/** The tool runner's tools, for the AI SDK. */

import { jsonSchema, type ModelMessage, type Tool, type ToolSet, wrapLanguageModel } from "ai";
import {
  callAt,
  denialOf,
  type SavedCall,
  savedCalls,
  type ToolOutput,
  textOf,
  usersTexts,
  withNotices,
  withOutputs,
  withUsersTexts,
} from "./conversation.js";
import { ConfigurationError, InvalidData, Paused } from "./errors.js";
import { textAndImages } from "./images.js";
import { callForModel, type ModelCall } from "./model-calls.js";
import {
  IS_VERSION_7,
  isUnscreened,
  type Offered,
  type Reply,
  refuseUnfit,
  runOfTool,
  seeModelCalls,
  watchCallsOf,
  watched,
} from "./model-replies.js";
import { refuseUnknown } from "./options.js";
import type { Run } from "./run.js";
import {
  decline,
  type Notice,
  noticeOf,
  stateBehindError,
  stateOf,
  unfinishedIn,
  vetted,
} from "./talk.js";
import { onAbort } from "./time.js";

type Wrap = typeof wrapLanguageModel;
type RunOf = (toolName: string) => Run | undefined;

interface Place {
  toolCallId: string;
  messages: ModelMessage[];
}

const runOfOurs = new WeakMap<object, Run>();

/**
 * The tool runner's tools, or `only` those named, for `generateText`, `streamText` or an agent.
 * Each one's output is its result as JSON text. Pass `run.signal` as the `abortSignal`.
 */
export async function handrailTools(
  run: Run,
  { only, ...rest }: { only?: readonly string[] } = {},
): Promise<Record<string, Tool<unknown, string>>> {
  refuseUnknown(rest);
  if (only !== undefined && !Array.isArray(only)) {
    throw new InvalidData("`only` must be an array of tool names");
  }
  const offered = await run.attempt.operate(() => run.calls.definitions());
  const missing = only?.find((name) => !offered.some((tool) => tool.name === name));
  if (missing !== undefined) {
    throw new ConfigurationError(`The tool runner has no tool named "${missing}"`);
  }
  seeModelCalls({ executeLanguageModelCall });
  return Object.fromEntries(
    offered
      .filter(({ name }) => only?.includes(name) ?? true)
      .map(({ name, description, parameters }) => {
        watchCallsOf(run, name, parameters);
        const inputSchema = jsonSchema(parameters, { validate: refuseUnfit });
        // A provider's strict mode refuses a schema with an optional parameter.
        const tool = { description, inputSchema, strict: false, ...calling(run, name) };
        runOfOurs.set(tool, run);
        return [name, tool];
      }),
  );
}

/**
 * `model`, whose calls of Handrail's tools run only if its reply is whole, and whose streamed text
 * is shown to those who watch `run`. By default that is the run whose tools it is given.
 */
export function handrailModel(model: Parameters<Wrap>[0]["model"], run?: Run): ReturnType<Wrap> {
  return wrapLanguageModel({
    model,
    middleware: {
      specificationVersion: "v3",
      // A denial that did not pass through `withResults` must not be taken for the truth either.
      async transformParams({ params }) {
        const prompt = params.prompt as ModelMessage[];
        const outputs = new Map([
          ...(await outputsForDenials(prompt, params.tools)),
          ...(await outputsForErrors(prompt, params.tools)),
        ]);
        return { ...params, prompt: withOutputs(prompt, outputs) as typeof params.prompt };
      },
      wrapGenerate: async ({ doGenerate, params }) => watched(await doGenerate(), params.tools),
      wrapStream: async ({ doStream, params }) => watched(await doStream(), params.tools, run),
    },
  });
}

/**
 * A saved conversation, with the truth about its calls of `tools`. Save what it returns, which is
 * `messages` itself if there is nothing to add. Your own tools' approvals are left to you.
 *
 * If the conversation ends at a paused call, this waits for the review, or throws `Paused`. If it
 * has gone on, the model is told that the call still waits, and in a later turn how it ended.
 */
export async function withResults(
  messages: ModelMessage[],
  tools: ToolSet,
): Promise<ModelMessage[]> {
  const runOf: RunOf = (name) => runOfOurs.get(tools[name] ?? {});
  const calls = savedCalls(messages);
  const outputs = await outputsFor(calls, runOf);
  // A message after a turn that is not over would hide its approvals from the AI SDK.
  const isMidTurn = calls.some((each) => !(each.wentOn || each.result || outputs.has(each)));
  const [notices, said] = [await noticesFor(calls, runOf), usersTexts(messages)];
  // Only the true words count as told, so a user who imitates a notice hides nothing.
  const untold = notices.filter(({ trueWords }) => !said.some((text) => text.includes(trueWords)));
  const honest = withUsersTexts(withOutputs(messages, outputs), (text) => vetted(text, notices));
  return withNotices(honest, isMidTurn ? [] : untold.map(({ text }) => text));
}

/** The true state of each call that was denied in the AI SDK, which this withdraws if it can. */
function outputsForDenials(messages: ModelMessage[], tools?: Offered[]) {
  return outputsFor(savedCalls(messages).filter(denialOf), runsOf(tools));
}

/**
 * A chat saves a denial as an error, and a model's prompt has no approvals to tell the two apart.
 * So each call that is shown as an error gets its true state, and none is withdrawn.
 */
function outputsForErrors(prompt: ModelMessage[], tools?: Offered[]) {
  const errors = savedCalls(prompt).filter(({ result }) => result?.output.type === "error-text");
  return outputsFor(errors, runsOf(tools), async (run, { call, result }) => {
    const text = await stateBehindError(run, call, result && textOf(result.output));
    return text === undefined ? undefined : forModel(text);
  });
}

function runsOf(tools: Offered[] = []): RunOf {
  return (name) => runOfTool(tools, name);
}

/** A telemetry hook cannot replace the prompt, but that holds these very output objects. */
async function executeLanguageModelCall(call: {
  execute(): PromiseLike<Reply>;
  messages: ModelMessage[];
  tools?: Offered[];
}) {
  for (const [{ result }, output] of await outputsForDenials(call.messages, call.tools)) {
    if (result) Object.assign(result.output, { reason: undefined }, output);
  }
  return watched(await call.execute(), call.tools);
}

async function outputsFor(calls: SavedCall[], runOf: RunOf, findOutput = outputFor) {
  const outputs = new Map<SavedCall, ToolOutput>();
  // Denials go first, since another call of their turn may wait or pause.
  for (const saved of new Set([...calls.filter(denialOf), ...calls])) {
    const run = saved.part.providerExecuted ? undefined : runOf(saved.call.name);
    const output = await run?.attempt.operate(() => findOutput(run, saved));
    if (output) outputs.set(saved, output);
  }
  return outputs;
}

async function outputFor(run: Run, saved: SavedCall): Promise<ToolOutput | undefined> {
  const { call, part, result, wentOn } = saved;
  const denial = denialOf(saved);
  if (denial) {
    const text = await decline(run, call, denial.reason);
    if (text) return forModel(text);
    return wentOn && !result ? { type: "execution-denied", reason: denial.reason } : undefined;
  }
  if (result) return undefined;
  if (wentOn) return forModel(await stateOf(run, call));
  if (!saved.wasPaused || saved.answer) return undefined;
  return forModel(await notingPause(run, part.toolCallId, call, run.attempt.pauseAfterMs));
}

async function noticesFor(calls: SavedCall[], runOf: RunOf): Promise<Notice[]> {
  const unfinished = new Map<string, Run>();
  for (const { call, result } of calls) {
    const [run, id] = [runOf(call.name), result && unfinishedIn(textOf(result.output))];
    if (run && id) unfinished.set(id, run);
  }
  const news = [...unfinished].map(([id, run]) => run.attempt.operate(() => noticeOf(run, id)));
  return (await Promise.all(news)).filter((notice) => notice !== undefined);
}

function notingPause(run: Run, toolCallId: string, call: ModelCall, pauseAfterMs: number) {
  run.pauses.delete(toolCallId);
  return callForModel(run, call, pauseAfterMs).catch((error) => {
    if (error instanceof Paused) run.pauses.set(toolCallId, error);
    throw error;
  });
}

function calling(run: Run, name: string) {
  const { attempt } = run;
  /** From `needsApproval`, for the `execute` that follows it. */
  const results = new Map<string, string>();

  // The AI SDK would hand an error to the model, which would ask again under a new id for what
  // may have run. So the run takes no more calls, and throws the error itself.
  const resultOf = (place: Place, call: ModelCall, pauseAfterMs: number) =>
    attempt
      .operate(() => notingPause(run, place.toolCallId, call, pauseAfterMs))
      .catch((error) => {
        if (!(error instanceof Paused || attempt.waitSignal.aborted)) attempt.fail(error);
        throw error;
      });

  return {
    // Asking for its own approval is the AI SDK's one way to pause.
    async needsApproval(input: unknown, place: Place) {
      if (attempt.pauseAfterMs === Infinity) return false;
      const call = callAt(name, input, place);
      if (!call.isNew) return true;
      if (isUnscreened(run, name, place.toolCallId)) return false;
      try {
        results.set(JSON.stringify(call), await resultOf(place, call, attempt.pauseAfterMs));
        return false;
      } catch (error) {
        if (error instanceof Paused) return true;
        throw error;
      }
    },

    async execute(input: unknown, place: Place & { abortSignal?: AbortSignal }) {
      const call = callAt(name, input, place);
      const known = results.get(JSON.stringify(call));
      results.delete(JSON.stringify(call));
      if (known !== undefined) return known;
      const { abortSignal = run.signal } = place;
      const stopListening = onAbort(abortSignal, () => attempt.fail(abortSignal.reason));
      return resultOf(place, call, Infinity).finally(stopListening);
    },

    toModelOutput: ({ output }: { output: string }) => forModel(output),
  };
}

function forModel(output: string): ToolOutput {
  const { text, images } = textAndImages(output);
  if (!images.length) return { type: "text", value: text };
  const shown = images.map(({ mediaType, data }) =>
    IS_VERSION_7
      ? { type: "file", mediaType, data: { type: "data", data } }
      : { type: "image-data", mediaType, data },
  );
  return { type: "content", value: [{ type: "text", text }, ...shown] } as ToolOutput;
}
