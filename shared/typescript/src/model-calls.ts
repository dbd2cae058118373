/** A call as a model wrote it: its id and arguments may be anything. */

import { type Answer, type Call, type Calls, checkedArguments, outputOf } from "./calls.js";
import { ApiError, InvalidData, isOutsideNodes } from "./errors.js";
import { digest } from "./ids.js";
import { restringify, stringify } from "./json.js";
import type { Run } from "./run.js";
import { newStep } from "./timeline.js";

export interface ModelCall {
  /** Its id in the conversation. */
  id: string;
  name: string;
  input: unknown;
  /** False if a saved conversation is being resumed. */
  isNew: boolean;
}

// These refuse one call for what it is, so the model is told. After any other failure the call
// may have run, and a model would try again under a new id.
const REFUSES_THE_CALL = [409, 410, 413, 422];
const REPEAT =
  "This is a repeat: an earlier call had the same id and arguments, so this is that call's " +
  "result, and nothing ran again.";

/** The call's result as JSON text, even if the call is refused. */
export async function callForModel(run: Run, given: ModelCall, pauseAfterMs: number) {
  let sent: Sent;
  try {
    sent = await sendUnderItsId(run, given);
  } catch (error) {
    const output = refusalOf(run, error);
    // A refused call has no id of ours, and watchers need one for its step.
    const step = newStep(crypto.randomUUID(), given.name, given.input);
    run.attempt.timeline.showStep(step, { status: "FAILED", output });
    return stringify(output);
  }
  const answer = await run.calls.final(sent.call, sent.answer, pauseAfterMs);
  if (!sent.isRepeat) return answer.output;
  // Keeps a model from taking an earlier call's success for a new one.
  const output = outputOf(answer);
  return restringify({ ...output, repeat: true, message: `${REPEAT} ${output.message}` });
}

interface Sent {
  call: Call;
  answer: Answer;
  isRepeat: boolean;
}

async function send(calls: Calls, call: Call, isNew: boolean): Promise<Sent> {
  const isRepeat = isNew && (await calls.find(call.id)) !== undefined;
  return { call, isRepeat, answer: await calls.send(call) };
}

/** The call under its own id, and under the one for when another call has that. */
async function underItsIds(
  { attempt }: Run,
  { id, name, input }: ModelCall,
): Promise<[Call, Call]> {
  const { turn } = attempt.options;
  const key = turn === undefined ? id : [id, turn];
  const call = { name, arguments: checkedArguments(input) };
  const under = async (key: unknown) => ({
    ...call,
    id: await attempt.timeline.idFor("model call", name, key),
  });
  return [await under(key), await under([key, await digest(call.arguments)])];
}

async function sendUnderItsId(run: Run, given: ModelCall): Promise<Sent> {
  const [own, other] = await underItsIds(run, given);
  try {
    return await send(run.calls, own, given.isNew);
  } catch (error) {
    if (!(error instanceof ApiError && error.code === "call_changed")) throw error;
    // A saved call that has been altered must not run beside its original.
    if (!(given.isNew || (await run.calls.find(other.id)))) throw error;
    return send(run.calls, other, given.isNew);
  }
}

/** The call that a saved conversation made, if the runner has stored it. */
export async function savedCall(run: Run, given: ModelCall) {
  try {
    for (const call of (await underItsIds(run, given)).reverse()) {
      const operation = await run.calls.find(call.id);
      if (operation) return { call, operation };
    }
  } catch (error) {
    if (!(error instanceof InvalidData)) throw error;
  }
}

/** What a model is told of an error that refuses one call. Any other error is thrown. */
export function refusalOf(run: Run, error: unknown) {
  return { type: "error", ...refusal(error), session_id: run.id };
}

function refusal(error: unknown): { error: string; message: string } {
  if (error instanceof InvalidData) {
    return { error: "invalid_arguments", message: `Invalid arguments: ${error.message}` };
  }
  if (error instanceof ApiError) {
    const isOfTheCall = REFUSES_THE_CALL.includes(error.status) || isOutsideNodes(error);
    if (isOfTheCall) return { error: error.code, message: error.message };
  }
  throw error;
}
