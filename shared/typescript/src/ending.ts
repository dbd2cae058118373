/** How a run ends: what it withdraws, and its last events. */

import type { Attempt } from "./attempt.js";
import type { Calls } from "./calls.js";
import { Erased, gravest, kindOf, Rejected, Stopped } from "./errors.js";
import { withGrace, within } from "./time.js";
import { type State, stateAfter } from "./timeline.js";

export async function complete(attempt: Attempt, output: unknown): Promise<void> {
  attempt.timeline.showEnd({ status: attempt.waiting.size ? "REVIEW" : "COMPLETED", output });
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
      console.error("%s", `Run ${JSON.stringify(timeline.runId)} ${problem}: ${failure}`);
    });

  if ((state.status === "FAILED" || state.status === "TERMINATED") && !options.keepReviews) {
    const reason = reasonFor(gravest(error), state);
    await orLog("may still have reviews", (signal) => withdraw(attempt, calls, reason, signal));
  }
  timeline.showEnd({ ...state, output });
  await orLog("could not send its last events", (signal) => publisher.close(signal));
}

function reasonFor(error: unknown, { status }: State): string {
  if (status === "FAILED") return `The run failed with ${kindOf(error).slice(0, 200)}`;
  if (error instanceof Stopped) return "The run was ended by a stop";
  if (error instanceof Erased) return "The run stopped because another of its reviews was erased";
  return error instanceof Rejected
    ? "The run stopped because another of its reviews was not approved"
    : "The run was interrupted";
}

async function withdraw(attempt: Attempt, calls: Calls, reason: string, signal: AbortSignal) {
  const { runId, whose } = attempt.timeline;
  // This takes in what earlier attempts asked for, of which this one knows nothing.
  const withdrawReviews = (signal: AbortSignal) =>
    attempt.reviewService.call("post", "/api/review/execution/{graph_exec_id}/cancel", {
      path: { graph_exec_id: runId },
      body: { user_id: whose.user_id, reason },
      signal,
    });
  try {
    if (calls.unfinished.size) {
      // First if possible, as the runner would withdraw its reviews without our reason.
      await within(attempt.settings.cleanupMs / 8, withdrawReviews).catch(() => {});
      await within(attempt.settings.cleanupMs / 2, (signal) => calls.withdraw(signal));
    }
  } finally {
    await withdrawReviews(signal);
  }
}
