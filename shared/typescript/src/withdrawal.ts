/** Taking back a run's reviews, and its calls that have not started. */

import type { Attempt } from "./attempt.js";
import type { Calls, Operation } from "./calls.js";
import { ConfigurationError, Unavailable } from "./errors.js";
import type { Schemas } from "./service.js";
import { waitUpTo, within } from "./time.js";

/** What this opening made and, `withFound`, what else it waits for. */
export async function withdrawOpening(
  attempt: Attempt,
  calls: Calls,
  { reason, withFound }: { reason: string; withFound: boolean },
  signal: AbortSignal,
): Promise<void> {
  const { opening } = attempt.timeline;
  const ids = new Set(withFound ? attempt.waiting : []);
  for (const [id, isMade] of calls.unfinished) if (isMade || withFound) ids.add(id);
  const reviews = cancelReviews(attempt, { reason, opening, node_exec_ids: [...ids] }, signal);
  const isOurs = (call: Operation) => call.opening === opening || ids.has(call.operation_id);
  try {
    if (calls.hasCalled) {
      // Reviews go first, or the runner would withdraw them, without our reason.
      await waitUpTo(attempt.settings.cleanupMs / 8, reviews);
      await calls.withdraw(isOurs, signal);
    }
  } finally {
    await reviews;
  }
}

/** Everything, whichever opening made it. */
export async function withdrawRun(
  attempt: Attempt,
  calls: Calls,
  reason: string,
  signal: AbortSignal,
): Promise<void> {
  const { settings, timeline } = attempt;
  await attempt.letRequestsArrive();
  const wasWaiting = attempt.waiting.size > 0;
  await cancelReviews(attempt, { reason }, signal);
  if (wasWaiting && !attempt.waiting.size) timeline.showRun({ status: "RUNNING" });
  const withdrawCalls = (signal: AbortSignal) => calls.withdraw(() => true, signal);
  try {
    await within(settings.cleanupMs / 4, withdrawCalls);
  } catch (error) {
    // An agent with no address for the tool runner has made no call.
    if (error instanceof ConfigurationError) return;
    if (!(error instanceof Unavailable || error instanceof DOMException)) throw error;
    // An agent that calls no tools must not have to wait for a tool runner.
    if (calls.hasCalled || (await hasReview(attempt, { graph_id: "chat" }, signal))) {
      return withdrawCalls(signal);
    }
    console.warn(`Run ${JSON.stringify(timeline.runId)} could not ask the tool runner for calls`);
  }
}

/** Whether any of the run's reviews fits `filters`, whichever opening made it. */
export async function hasReview(
  { reviewService, timeline }: Attempt,
  filters: { status?: Schemas["ReviewStatus"]; graph_id?: string },
  signal: AbortSignal,
): Promise<boolean> {
  const query = {
    user_id: timeline.whose.user_id,
    graph_exec_id: timeline.runId,
    limit: 1,
    ...filters,
  };
  const page = await reviewService.call("get", "/api/review/items", { query, signal });
  return page.items.length > 0;
}

async function cancelReviews(
  attempt: Attempt,
  which: Schemas["CancelRequest"],
  signal: AbortSignal,
) {
  const { runId, whose } = attempt.timeline;
  const request = {
    path: { graph_exec_id: runId },
    body: { user_id: whose.user_id, ...which },
    signal,
  };
  const { reviews } = await attempt.reviewService.call(
    "post",
    "/api/review/execution/{graph_exec_id}/cancel",
    request,
  );
  for (const review of reviews) attempt.waiting.delete(review.node_exec_id);
}
