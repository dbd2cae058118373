import { InvalidData, type Review } from "./errors.js";

export interface Connection {
  /** By default `HANDRAIL_KEY`, or else `HANDRAIL_SERVICE_KEY`. */
  apiKey?: string;
  /** By default `HANDRAIL_REVIEW_URL`. */
  reviewUrl?: string;
  /** How long to keep trying a service that is down. By default `HANDRAIL_OUTAGE_SECONDS`. */
  outageMs?: number;
}

export interface RunOptions extends Connection {
  /** The owner, who may watch the run. */
  userId: string;
  /** Random by default. Derive it from your own work item, so that a restart finds its reviews. */
  runId?: string;
  /** Shown to those who watch the run. */
  inputs?: unknown;
  /** The agent's version, which events call `graph_version`. */
  version?: number;
  /** The owner's groups, for tools that require one. */
  groups?: readonly string[];
  /** Aborting it ends the run's waits and withdraws what it made or waits for. */
  signal?: AbortSignal;
  /** How long to wait for a person before throwing `Paused`. By default, until they decide. */
  pauseAfterMs?: number;
  /** The queue on which Handrail announces decisions. With one, `pauseAfterMs` defaults to 0. */
  resumeQueue?: string;
  /** Told of each review that the run starts to wait for. */
  onWait?: (review: Review) => unknown;
  /** Withdraw nothing when the run ends. Set it if a task queue will retry the run. */
  keepReviews?: boolean;
  /** Names this opening of the run, for a model that reuses its call ids and has no history. */
  turn?: string | number;
  /** By default `HANDRAIL_TOOLS_URL`. */
  toolsUrl?: string;
}

interface Keyed {
  /** Tells apart those of one name in one run, such as those in a loop. */
  key?: string;
}

export interface StepOptions extends Keyed {
  /** Shown to those who watch the run. */
  inputs?: unknown;
}

export interface CallOptions extends Keyed {
  /** Any JSON that helps the reviewer. */
  context?: unknown;
}

interface RequestOptions extends CallOptions {
  /** A title. By default, the name. */
  instructions?: string;
  /** When Handrail rejects it. This can shorten a policy's deadline, but not extend it. */
  expiresInMs?: number;
  /** Fail if no policy names it. */
  requirePolicy?: boolean;
}

export interface ReviewOptions extends RequestOptions {
  /** Lets reviewers change the data. */
  editable?: boolean;
  /** A JSON Schema that edits must fit. Giving one also allows edits. */
  editSchema?: Record<string, unknown>;
}

export interface QuestionOptions extends RequestOptions {
  /** The answer's JSON Schema. By default, the answer is text. */
  schema?: Record<string, unknown>;
}

export const isKeyless = ({ key }: Keyed) => key === undefined || key === null;

/** Without a compiler, a misspelt `runId` would be random, and the action would be asked anew. */
export function refuseUnknown<Options extends object>(
  options: Options,
  known: (keyof Options)[] = [],
): void {
  const name = Object.keys(options).find((each) => !known.includes(each as keyof Options));
  if (name !== undefined) throw new InvalidData(`There is no option ${JSON.stringify(name)}`);
}

/** A time that is `NaN` would never be up. */
export function checkedMs(name: string, ms: number | undefined): number | undefined {
  if (ms === undefined || (typeof ms === "number" && ms >= 0)) return ms;
  throw new InvalidData(`${name} must be 0 or more`);
}
