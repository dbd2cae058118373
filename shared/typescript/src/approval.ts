/** Acting on an approval that this attempt alone has taken, and reporting what came of it. */

import type { Attempt } from "./attempt.js";
import { InvalidData, kindOf, type Review } from "./errors.js";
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

export async function actOn<Data, Result>(
  attempt: Attempt,
  review: Review,
  action: Action<Data, Result>,
): Promise<Result> {
  const { reviewService, settings, timeline } = attempt;
  const step = newStep(review.node_exec_id, review.node_id, review.payload);
  let isReported = false;

  const send = (signal: AbortSignal, status: Outcome, message?: string) =>
    reviewService.call("post", "/api/review/items/{node_exec_id}/outcome", {
      path: { node_exec_id: review.node_exec_id },
      body: { status, message, digest: review.digest },
      signal,
    });
  // It never throws, which would make an action that succeeded look like one to try again.
  const end = async (signal: AbortSignal, status: Outcome, message?: string) => {
    isReported = true;
    const logUnrecorded = (cause: unknown) =>
      console.error(`The outcome of review ${step.id} was not recorded as ${status}: ${cause}`);
    timeline.showStep(step, { status: SHOWN_AS[status], output: message ?? status });
    await send(signal, status, message).then(({ outcome, waiting_in_run }) => {
      attempt.heardOfNoneAt = waiting_in_run === 0 ? performance.now() : -Infinity;
      if (outcome?.status !== status) logUnrecorded(`it was already settled as ${outcome?.status}`);
    }, logUnrecorded);
  };
  const report = async (status: Outcome, message?: string) => {
    if (!Object.hasOwn(SHOWN_AS, status)) {
      throw new InvalidData(`An outcome must be one of ${Object.keys(SHOWN_AS).join(", ")}`);
    }
    if (typeof (message ?? "") !== "string") throw new InvalidData("A message must be a string");
    await withGrace(settings.cleanupMs, attempt.signal, (signal) => end(signal, status, message));
  };

  let hasBegun = false;
  let result: Result;
  timeline.showStep(step, { status: "RUNNING" });
  try {
    attempt.signal.throwIfAborted();
    hasBegun = true;
    result = await action(review.payload as Data, { review, report });
  } catch (error) {
    // No kind of error proves that the action did not take effect before it.
    const status = hasBegun ? "unknown" : "cancelled";
    if (!isReported)
      await within(settings.cleanupMs, (signal) => end(signal, status, kindOf(error)));
    throw error;
  }
  if (!isReported) await report("succeeded");
  return result;
}
