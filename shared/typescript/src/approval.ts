/** Acting on an approval that this attempt alone has taken, and reporting what came of it. */

import type { Attempt } from "./attempt.js";
import { kindOf, type Review } from "./errors.js";
import type { Schemas } from "./service.js";
import { withGrace, within } from "./time.js";
import { newStep } from "./timeline.js";

type Outcome = Exclude<Schemas["OutcomeStatus"], "dispatched">;

export interface Approval {
  readonly review: Review;
  /** Records the outcome in your own words, for the reviewer and the audit log. */
  report(status: Outcome, message?: string): Promise<void>;
}

export type Action<Data, Result> = (approved: Data, approval: Approval) => Result | Promise<Result>;

const SHOWN_AS = {
  succeeded: "COMPLETED",
  failed: "FAILED",
  cancelled: "TERMINATED",
  unknown: "TERMINATED",
} as const;
const CUT_OFF_KINDS = /Abort|Timeout|Connection|Unavailable/;
const CUT_OFF_CODES = /^(ECONN|ETIMEDOUT|EPIPE|UND_ERR_)/;
const MAX_CAUSES = 5;

/** An action that was cut off may still have taken effect. `fetch` says why in its `cause`. */
function wasCutOff(error: unknown, depth = 0): boolean {
  if (!(error instanceof Error) || depth > MAX_CAUSES) return false;
  return (
    CUT_OFF_KINDS.test(kindOf(error)) ||
    ("code" in error && CUT_OFF_CODES.test(String(error.code))) ||
    wasCutOff(error.cause, depth + 1)
  );
}

export async function actOn<Data, Result>(
  attempt: Attempt,
  review: Review,
  action: Action<Data, Result>,
): Promise<Result> {
  const { reviewService, settings, timeline } = attempt;
  const step = newStep(review.node_exec_id, review.node_id, review.payload);
  let isReported = false;

  const send = (signal: AbortSignal, status: Schemas["OutcomeStatus"], message?: string) =>
    reviewService.call("post", "/api/review/items/{node_exec_id}/outcome", {
      path: { node_exec_id: review.node_exec_id },
      body: { status, message, digest: review.digest },
      signal,
    });
  const end = async (signal: AbortSignal, status: Outcome, message?: string) => {
    isReported = true;
    timeline.showStep(step, {
      status: SHOWN_AS[status] ?? "TERMINATED",
      output: message ?? status,
    });
    await send(signal, status, message);
  };
  const report = (status: Outcome, message?: string) =>
    withGrace(settings.cleanupMs, attempt.signal, (signal) => end(signal, status, message));
  // Throwing would make an action that succeeded look like one to try again.
  const log = (failure: unknown) =>
    console.error("%s", `The outcome of review ${step.id} was not recorded: ${failure}`);

  let hasBegun = false;
  let result: Result;
  timeline.showStep(step, { status: "RUNNING" });
  try {
    await send(attempt.signal, "dispatched");
    attempt.signal.throwIfAborted();
    hasBegun = true;
    result = await action(review.payload as Data, { review, report });
  } catch (error) {
    const isUnknown = attempt.signal.aborted || wasCutOff(error);
    const status = !hasBegun ? "cancelled" : isUnknown ? "unknown" : "failed";
    if (!isReported) {
      await within(settings.cleanupMs, (signal) => end(signal, status, kindOf(error))).catch(log);
    }
    throw error;
  }
  if (!isReported) await report("succeeded").catch(log);
  return result;
}
