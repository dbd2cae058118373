/** How a run ends: what it withdraws, and its last events. */

import type { Attempt } from "./attempt.js";
import type { Calls } from "./calls.js";
import {
  ApiError,
  Erased,
  gravest,
  isFinal,
  isSentBack,
  kindOf,
  Rejected,
  Stopped,
} from "./errors.js";
import { withGrace, within } from "./time.js";
import { type State, stateAfter } from "./timeline.js";
import { hasReview, withdrawOpening } from "./withdrawal.js";

// Asking again would give an answer that is hardly fresher by the time that it is used.
const MS_OF_A_COUNT = 100;

/** The messages that this process's resume workers have in hand. */
export const beingHandled = new Set<{ user_id: string; graph_exec_id: string }>();

export async function complete(attempt: Attempt, output: unknown): Promise<void> {
  await showEnd(attempt, { status: attempt.waiting.size ? "REVIEW" : "COMPLETED" }, output);
  await withGrace(attempt.settings.cleanupMs, attempt.signal, (s) => attempt.publisher.close(s));
}

/** Nothing here may hide `error`, or keep its caller waiting for long. */
export async function endEarly(
  attempt: Attempt,
  calls: Calls,
  error: unknown,
  output: unknown,
): Promise<void> {
  const { options, publisher, settings, timeline } = attempt;
  const state = stateAfter(error, options.signal);
  const orLog = (problem: string, work: (signal: AbortSignal) => Promise<void>) =>
    within(settings.cleanupMs, work).catch((failure) => {
      console.error(`Run ${JSON.stringify(timeline.runId)} ${problem}: ${failure}`);
    });

  const cause = gravest(error);
  // The run also aborts its own signal, when a service refuses to go on with a model's call.
  const isAborted =
    options.signal?.aborted || (attempt.signal.aborted && !(cause instanceof ApiError));
  const isEnded = state.status === "TERMINATED" && !isSentBack(cause);
  const isOnPurpose = isEnded && (cause instanceof Rejected || isAborted);
  const hasFailed = isEnded || state.status === "FAILED";
  // A run that may pause is opened again, and its reviewers' votes must still be there.
  const willBeResumed = (options.pauseAfterMs ?? options.resumeQueue) !== undefined;
  const keeps = options.keepReviews || willBeRetried(attempt, error);
  if (attempt.hasAsked && !keeps && (isOnPurpose || (hasFailed && !willBeResumed))) {
    const how = { reason: reasonFor(cause, state), withFound: isOnPurpose };
    await orLog("may still have reviews", (signal) => withdrawOpening(attempt, calls, how, signal));
  }
  await showEnd(attempt, state, output);
  await orLog("could not send its last events", (signal) => publisher.close(signal));
}

/** Even after an abort, which is how a deploy stops a handler. */
function willBeRetried({ timeline }: Attempt, error: unknown): boolean {
  const isResumed = [...beingHandled].some(
    (each) => each.user_id === timeline.whose.user_id && each.graph_exec_id === timeline.runId,
  );
  return isResumed && !isFinal(error);
}

function reasonFor(error: unknown, { status }: State): string {
  if (status === "FAILED") return `The run failed with ${kindOf(error).slice(0, 200)}`;
  if (error instanceof Stopped) return "The run was ended by a stop";
  if (error instanceof Erased) return "The run stopped because another of its reviews was erased";
  return error instanceof Rejected
    ? "The run stopped because another of its reviews was not approved"
    : "The run was interrupted";
}

async function showEnd(attempt: Attempt, state: State, output: unknown): Promise<void> {
  attempt.timeline.endOpenSteps(state);
  const waits = state.status === "REVIEW" || (await hasWaitingReview(attempt));
  attempt.timeline.showRun({ ...state, status: waits ? "REVIEW" : state.status, output });
}

/** Only the review service knows what other openings have asked for. */
async function hasWaitingReview(attempt: Attempt): Promise<boolean> {
  const { options, settings, timeline } = attempt;
  const isKnownToWait = attempt.waiting.size > 0;
  const hasJustHeard = performance.now() - attempt.heardOfNoneAt < MS_OF_A_COUNT;
  if (!isKnownToWait && (options.runId === undefined || hasJustHeard)) return false;
  const ask = (signal: AbortSignal) => hasReview(attempt, { status: "WAITING" }, signal);
  return within(settings.cleanupMs / 4, ask).catch((failure) => {
    console.warn(`Run ${JSON.stringify(timeline.runId)} may still have reviews: ${failure}`);
    return isKnownToWait;
  });
}
