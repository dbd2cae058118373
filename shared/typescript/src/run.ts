import type { Action } from "./approval.js";
import { Attempt } from "./attempt.js";
import { Calls, type ToolResult } from "./calls.js";
import { complete, endEarly } from "./ending.js";
import { HandrailError, InvalidData, type Paused } from "./errors.js";
import {
  type CallOptions,
  type QuestionOptions,
  type ReviewOptions,
  type RunOptions,
  refuseUnknown,
  type StepOptions,
} from "./options.js";
import { Reviews } from "./reviews.js";
import { newStep, stateAfter } from "./timeline.js";
import { withdrawRun } from "./withdrawal.js";

export interface Step {
  /** Set this to show watchers a result. */
  output?: unknown;
  /** Shows watchers a piece of the step's text. Its last event has the whole text. */
  write(text: string): void;
}

type Work<Result> = (step: Step) => Result | Promise<Result>;
type OptionsThen<Options, Callback> = [Callback] | [Options, Callback];

function split<Options, Callback>(
  given: OptionsThen<Options, Callback>,
): [Partial<Options>, Callback] {
  const [options, callback] = given.length === 2 ? given : [{}, given[0]];
  // Found out any later, this would have used up an approval.
  if (typeof callback !== "function") throw new InvalidData("The last argument must be a function");
  return [options ?? {}, callback];
}

/** One run of an agent for a user. */
export class Run {
  readonly id: string;
  /**
   * Aborted with the option `signal`, and when a model's tool call fails in a way that must end
   * the run. Pass it on to your own requests.
   */
  readonly signal: AbortSignal;
  /** Set this to show watchers a result when the run ends. */
  output: unknown;
  /** By its `toolCallId`, the pause of each call of a model that waits for a review. */
  readonly pauses = new Map<string, Paused>();

  /** @internal */
  readonly attempt: Attempt;
  /** @internal */
  readonly calls: Calls;
  readonly #reviews: Reviews;

  private constructor(attempt: Attempt) {
    this.id = attempt.timeline.runId;
    this.signal = attempt.signal;
    this.attempt = attempt;
    this.calls = new Calls(attempt);
    this.#reviews = new Reviews(attempt);
    // They hold the key, which `console.log(run)` must not print.
    Object.defineProperties(this, { attempt: { enumerable: false }, calls: { enumerable: false } });
  }

  /**
   * Calls `body` as a run of `agent`, and returns what it returns. Opening the same `runId` again
   * continues that run. If `body` fails, what it made is withdrawn, unless the run may pause.
   */
  static async open<Result>(
    agent: string,
    options: RunOptions,
    body: (run: Run) => Result | Promise<Result>,
  ): Promise<Result> {
    const attempt = new Attempt(agent, split([options, body])[0] as RunOptions);
    attempt.signal.throwIfAborted();
    const run = new Run(attempt);
    attempt.timeline.showRun({ status: "RUNNING" });
    let result: Result;
    try {
      try {
        result = await body(run);
      } finally {
        await attempt.settle();
      }
      if (attempt.failure) throw attempt.failure.error;
    } catch (thrown) {
      const error = attempt.failure ? attempt.failure.error : thrown;
      await endEarly(attempt, run.calls, error, run.output);
      throw error;
    }
    await complete(attempt, run.output);
    return result;
  }

  /** Shows `work` to those who watch the run. Set `step.output` to show them a result. */
  step<Result>(name: string, work: Work<Result>): Promise<Result>;
  step<Result>(name: string, options: StepOptions, work: Work<Result>): Promise<Result>;
  async step<Result>(name: string, ...given: OptionsThen<StepOptions, Work<Result>>) {
    const [{ key, inputs, ...rest }, work] = split(given);
    refuseUnknown(rest);
    const { timeline, options } = this.attempt;
    const step = newStep(
      await this.attempt.operate(() => timeline.stepId(name, key)),
      name,
      inputs,
    );
    let hasEnded = false;
    const shown: Step = {
      write(text) {
        if (hasEnded) throw new HandrailError("Write a step's text before its function ends");
        timeline.textOf(step).write(text);
      },
    };
    timeline.showStep(step, { status: "RUNNING" });
    try {
      const result = await work(shown);
      timeline.showStep(step, { status: "COMPLETED", output: shown.output });
      return result;
    } catch (error) {
      timeline.showStep(step, { ...stateAfter(error, options.signal), output: shown.output });
      throw error;
    } finally {
      hasEnded = true;
    }
  }

  /**
   * Waits for a review of `data`. If it is approved, calls `action` with the data as edited, at
   * most once over all attempts at the run, and returns what that returns.
   *
   * @throws `Rejected`, `Stopped`, `Paused`, `AlreadyUsed` or `AlreadyDone`.
   */
  review<Data, Result>(name: string, data: Data, action: Action<Data, Result>): Promise<Result>;
  review<Data, Result>(
    name: string,
    data: Data,
    options: ReviewOptions,
    action: Action<Data, Result>,
  ): Promise<Result>;
  review<Data, Result>(
    name: string,
    data: Data,
    ...given: OptionsThen<ReviewOptions, Action<Data, Result>>
  ) {
    return this.attempt.operate(() => this.#reviews.review(name, data, ...split(given)));
  }

  /**
   * Waits for a person's answer, which is text unless you give a `schema`.
   *
   * @throws `Rejected`, `Stopped` or `Paused`.
   */
  ask<Answer = string>(name: string, question: unknown, options: QuestionOptions = {}) {
    return this.attempt.operate(
      () => this.#reviews.ask(name, question, options) as Promise<Answer>,
    );
  }

  /**
   * Calls one of the tool runner's tools, and waits for any review. A rejection or a failure is a
   * result, and not an exception. The same `name` and `key` again is the same call, so to call a tool
   * that is not read-only twice, give each call its own `key`.
   */
  callTool<Data = unknown>(name: string, input: object = {}, options: CallOptions = {}) {
    return this.attempt.operate(
      () => this.calls.call(name, input, options) as Promise<ToolResult<Data>>,
    );
  }

  /**
   * Withdraws all the run's waiting reviews, and cancels its calls that have not started. That
   * includes what other openings made, even with `keepReviews`. Reviewers see `reason`.
   */
  withdraw(reason = "The agent withdrew it"): Promise<void> {
    return this.attempt.cleanUp((signal) => withdrawRun(this.attempt, this.calls, reason, signal));
  }
}
