/** Asking for a review or an answer, waiting for it, and taking the approval. */

import { type Action, actOn } from "./approval.js";
import type { Attempt } from "./attempt.js";
import { AlreadyDone, AlreadyUsed, ApiError, Paused, Rejected, type Review } from "./errors.js";
import { checkedId } from "./ids.js";
import { plain } from "./json.js";
import { isKeyless, type QuestionOptions, type ReviewOptions, refuseUnknown } from "./options.js";
import { Revisions } from "./revisions.js";
import { held, type Schemas } from "./service.js";
import { withGrace } from "./time.js";
import { newStep, stateAfter } from "./timeline.js";

type Request = Schemas["ReviewRequest"];
type Answer = Schemas["ReviewAnswer"];

export class Reviews {
  private idPrefix?: string;
  private readonly revisions = new Revisions();
  private readonly usedWithoutKey = new Set<string>();

  constructor(private readonly attempt: Attempt) {}

  async review<Data, Result>(
    name: string,
    data: Data,
    { editSchema, editable = editSchema !== undefined, ...options }: ReviewOptions,
    action: Action<Data, Result>,
  ): Promise<Result> {
    const fields = { input_data: data, editable, edit_schema: editSchema };
    const first = await this.request("review", name, fields, options);
    for (;;) {
      const request = await this.decided(first);
      const acted = await this.attempt.act(async () => {
        const answer = await this.claim({ ...request, will_report: true, dispatches: true });
        if (!answer) return undefined;
        if (isKeyless(options)) this.checkKeyless(name, answer);
        if (!answer.first_use) throw used(answer.review);
        return { result: await actOn(this.attempt, answer.review, action) };
      });
      if (acted) return acted.result;
    }
  }

  /** A repeat must not throw `AlreadyDone`, which a loop would skip as if it had acted. */
  private checkKeyless(name: string, { review, first_use }: Answer): void {
    if (!first_use && this.usedWithoutKey.has(name)) {
      const advice = "Give each review of that name its own `key`.";
      throw new AlreadyUsed(`This run has used its approval of "${name}". ${advice}`, review);
    }
    if (first_use || review.outcome?.status === "succeeded") this.usedWithoutKey.add(name);
  }

  /** Reading an answer does nothing to the world, so every attempt gets it. */
  async ask(name: string, question: unknown, { schema, ...options }: QuestionOptions) {
    const fields = { input_data: question, edit_schema: schema, kind: "question" } as const;
    const first = await this.request("question", name, fields, options);
    let review: Review | undefined;
    while (!review) review = (await this.claim(await this.decided(first)))?.review;
    const step = newStep(review.node_exec_id, name, review.original_payload);
    this.attempt.timeline.showStep(step, { status: "COMPLETED", output: review.payload });
    return review.payload;
  }

  private async request(
    kind: "review" | "question",
    name: string,
    fields: Pick<Request, "input_data" | "editable" | "edit_schema" | "kind">,
    options: Omit<QuestionOptions, "schema">,
  ): Promise<Request> {
    const { key, instructions = name, context, expiresInMs, requirePolicy, ...rest } = options;
    refuseUnknown(rest);
    const { timeline } = this.attempt;
    // Copied, since every repeat must say the same, whatever the caller does to its objects.
    const request = plain({
      ...timeline.whose,
      ...fields,
      input_data: fields.input_data ?? null,
      graph_exec_id: timeline.runId,
      node_id: checkedId(`A ${kind}'s name`, name),
      block_name: instructions,
      context,
      expires_in: expiresInMs === undefined ? undefined : expiresInMs / 1000,
      require_policy: requirePolicy,
      opening: timeline.opening,
      will_wait: this.attempt.pauseAfterMs > 0,
      resume_queue: this.attempt.options.resumeQueue,
    } satisfies Omit<Request, "node_exec_id">) as Request;
    return { ...request, node_exec_id: await timeline.idFor(kind, name, key) };
  }

  /** What the review ids of a personal key must start with. */
  private async prefix(): Promise<string> {
    const { reviewService, settings, waitSignal: signal } = this.attempt;
    this.idPrefix ??= settings.isAgentKey
      ? (await reviewService.call("get", "/api/keys/self", { signal })).id_prefix
      : "";
    return this.idPrefix;
  }

  private send(body: Request, signal: AbortSignal): Promise<Answer> {
    return this.attempt.reviewService.call("post", "/api/review/request", { body, signal });
  }

  /** Gets or creates the review, or its successor if it has been sent back. */
  private async open(first: Request): Promise<{ request: Request; answer: Answer }> {
    const prefix = await this.prefix();
    const { id, revises } = await this.revisions.latest(first.node_exec_id);
    const request = { ...first, node_exec_id: prefix + id, revises: revises && prefix + revises };
    try {
      return { request, answer: await this.attempt.create((s) => this.send(request, s)) };
    } catch (error) {
      if (!(error instanceof ApiError && error.code === "request_changed")) throw error;
      if (!(await this.attempt.findReview(prefix + id))?.revise)
        throw explained(error, first.node_id);
      this.revisions.sentBack.add(id);
      return this.open(first);
    }
  }

  /** Waits for the decision, and returns the request as it was sent. */
  private async decided(first: Request): Promise<Request> {
    const { attempt } = this;
    const { request, answer } = await this.open(first);
    const id = request.node_exec_id;
    if (!answer.decision) {
      await attempt.beginWait(answer.review);
      const pauseAt = performance.now() + attempt.pauseAfterMs;
      for (let isOver = false; !isOver; ) {
        attempt.waitSignal.throwIfAborted();
        const left = pauseAt - performance.now();
        if (left <= 0) throw new Paused(id, answer.review_url ?? undefined);
        isOver = await held(left, attempt.waitSignal, (wait) => this.isOver(id, wait), Boolean);
      }
    }
    attempt.endWait(id);
    return request;
  }

  private async isOver(id: string, wait: number): Promise<boolean> {
    const { reviewService, waitSignal: signal } = this.attempt;
    try {
      const request = { path: { node_exec_id: id }, query: { wait }, signal };
      const { status } = await reviewService.call(
        "get",
        "/api/review/status/{node_exec_id}",
        request,
      );
      return status !== "WAITING";
    } catch (error) {
      // The claim then makes it anew, or says why not.
      if (error instanceof ApiError && error.code === "not_found") return true;
      throw error;
    }
  }

  /**
   * Only after the wait, which could outlive this process and take the approval with it. A retry
   * repeats the same claim, so a lost answer does not lose the approval. It gives nothing if a
   * restored database has lost the decision.
   */
  private async claim(request: Request): Promise<Answer | undefined> {
    const { settings, signal, timeline } = this.attempt;
    const claimed = { ...request, claim: crypto.randomUUID() };
    const answer = await withGrace(settings.cleanupMs / 2, signal, (s) => this.send(claimed, s));
    const { review, decision } = answer;
    if (!decision) return undefined;
    if (decision.should_proceed) return answer;
    if (review.revise)
      this.revisions.sentBack.add(request.node_exec_id.slice(this.idPrefix?.length));
    const rejected = new Rejected(decision.message, review);
    const step = newStep(review.node_exec_id, review.node_id, review.payload);
    timeline.showStep(step, stateAfter(rejected));
    throw rejected;
  }
}

function explained(error: ApiError, name: string): ApiError {
  const detail =
    `This run has already asked for "${name}" with other data. Repeat that data to continue, ` +
    "or give a new `key` to ask for another review.";
  return new ApiError(error.status, error.code, detail);
}

function used(review: Review): AlreadyUsed {
  const status = review.outcome?.status ?? "nothing";
  if (status === "succeeded") {
    return new AlreadyDone(
      `An earlier attempt has already done "${review.node_id}". ` +
        "To ask again, give a new `runId` or `key`.",
      review,
    );
  }
  return new AlreadyUsed(
    `Another attempt took the approval of "${review.node_id}", and reported ${status}. ` +
      "Check what it did before asking again with a new `key`.",
    review,
  );
}
