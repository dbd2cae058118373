import type { components } from "./wire.js";

type Schemas = components["schemas"];

/** A review, as the REST API gives it. */
export type Review = Schemas["Review"];

/** The base of every error that Handrail throws on purpose. */
export class HandrailError extends Error {
  override name = "HandrailError";
}

/** An option or a setting is missing or wrong. */
export class ConfigurationError extends HandrailError {
  override name = "ConfigurationError";
}

/** A value cannot be sent without changing it. */
export class InvalidData extends HandrailError {
  override name = "InvalidData";
}

/** A service cannot be reached. The work may or may not have happened; repeating it is safe. */
export class Unavailable extends HandrailError {
  override name = "Unavailable";
}

/** A service refused a request. */
export class ApiError extends HandrailError {
  override name = "ApiError";

  constructor(
    readonly status: number,
    /** A stable name for the cause. */
    readonly code: string,
    readonly detail: Schemas["ErrorBody"]["detail"],
    /** The answer's headers, in lower case. A rate limit gives `retry-after`. */
    readonly headers: Readonly<Record<string, string>> = {},
  ) {
    super(
      typeof detail === "string"
        ? detail
        : detail.map(({ loc, msg }) => `${loc.join(".")}: ${msg}`).join("; "),
    );
  }
}

/** A stop covers the request. Nothing was stored or used, so repeat it once that is lifted. */
export class Stopped extends ApiError {
  override name = "Stopped";
  /** In the words of whoever made the stop. */
  readonly reason = this.message.replace(/^Stopped: /, "");
}

/** The review or call was erased, and its id cannot be used again. */
export class Erased extends ApiError {
  override name = "Erased";
}

/** The run leaves to be resumed. Its reviews keep waiting. */
export class Paused extends HandrailError {
  override name = "Paused";

  constructor(
    readonly reviewId?: string,
    /** The review's page in the inbox. */
    readonly reviewUrl?: string,
  ) {
    super(reviewId ? `Paused for review ${reviewId}` : "Paused");
  }
}

class Decided extends HandrailError {
  constructor(
    message: string,
    readonly review: Review,
  ) {
    super(message);
    // Node.js prints an error's properties, and a log is no place for the payload.
    Object.defineProperty(this, "review", { enumerable: false });
  }
}

/** A reviewer or a policy said no, or the review expired or was withdrawn. */
export class Rejected extends Decided {
  override name = "Rejected";
  /** Whether it was sent back for a change. Ask again, under the same name and key. */
  readonly revise = this.review.revise ?? false;
}

/** Another attempt took this approval. It may be acting now, or have died while acting. */
export class AlreadyUsed extends Decided {
  override name = "AlreadyUsed";
}

/** Another attempt took this approval and reported success, so the step can be skipped. */
export class AlreadyDone extends AlreadyUsed {
  override name = "AlreadyDone";
}

/** What others may be told of an error, whose message may hold a secret. */
export function kindOf(error: unknown): string {
  if (!(error instanceof Error)) return "Error";
  return error.name === "Error" ? error.constructor.name : error.name;
}

export const isSentBack = (error: unknown) => error instanceof Rejected && error.revise;

const MILDEST_LAST = [Rejected, Stopped, Erased, AlreadyUsed, Paused];

/** Being sent back is a request to go on, so it is milder than any other ending. */
function rankOf(error: unknown): number {
  if (isSentBack(error)) return MILDEST_LAST.length;
  return MILDEST_LAST.findIndex((kind) => error instanceof kind);
}

/** An `AggregateError` of our endings alone, as from `Promise.any`, counts as the gravest. */
export function gravest(error: unknown): unknown {
  if (!(error instanceof AggregateError)) return error;
  const inner = error.errors.map(gravest);
  const ranks = inner.map(rankOf);
  return ranks.includes(-1) ? error : (inner[ranks.indexOf(Math.min(...ranks))] ?? error);
}

/** Whether trying again could not change the ending, so that a resume worker does not. */
export function isFinal(error: unknown): boolean {
  if (error instanceof AggregateError)
    return error.errors.length > 0 && error.errors.every(isFinal);
  return [Paused, Rejected, AlreadyUsed, Erased].some((kind) => error instanceof kind);
}

/** Whether a key was refused for the name of a step or tool alone. */
export function isOutsideNodes(refusal: ApiError): boolean {
  return refusal.status === 403 && refusal.message.includes("This key's `nodes` do not include ");
}
