/** The events of one run and its steps. */

import {
  AlreadyUsed,
  Erased,
  gravest,
  InvalidData,
  kindOf,
  Paused,
  Rejected,
  Stopped,
} from "./errors.js";
import { checkedId, derivedId } from "./ids.js";
import { isObject, plain } from "./json.js";
import type { RunOptions } from "./options.js";
import type { Publisher } from "./publisher.js";
import type { Schemas } from "./service.js";
import { StepText } from "./text.js";

type Status = Schemas["ExecutionStatus"];

/** How a run or a step stands, and what its watchers are told of that. */
export interface State {
  status: Status;
  output?: unknown;
  error?: string;
}

export interface Step {
  id: string;
  name: string;
  inputs: Record<string, unknown>;
  startedAt: string;
  text?: StepText;
}

const MAX_PAYLOAD_DEPTH = 64;
// A broker that is away must not hold up reviews and calls.
const MS_FOR_STEPS_TO_ARRIVE = 1000;

const now = () => new Date().toISOString();
const endTime = (status: Status) => (status === "RUNNING" || status === "REVIEW" ? null : now());

/** Showing a value is no reason to fail the work that made it. */
function showable(value: unknown): unknown {
  try {
    return plain(value, { maxDepth: MAX_PAYLOAD_DEPTH });
  } catch (error) {
    return `Not shown: ${error instanceof InvalidData ? error.message : kindOf(error)}`;
  }
}

function asInputs(value: unknown): Record<string, unknown> {
  const shown = showable(value ?? {});
  return isObject(shown) ? shown : { input: shown };
}

function asOutputs({ output, error }: State): Record<string, unknown[]> {
  return {
    ...(output !== undefined && output !== null && { result: [showable(output)] }),
    ...(error && { error: [error] }),
  };
}

export function newStep(id: string, name: string, inputs: unknown): Step {
  return { id, name, inputs: asInputs(inputs), startedAt: now() };
}

/** The state of a run or step that `error` ended. `signal` is the caller's own. */
export function stateAfter(thrown: unknown, signal?: AbortSignal): State {
  const error = gravest(thrown);
  if (error instanceof Paused) return { status: "REVIEW" };
  if (error instanceof AlreadyUsed) return { status: "INCOMPLETE", error: error.name };
  if (error instanceof Rejected || error instanceof Stopped || error instanceof Erased) {
    return { status: "TERMINATED", error: error.message };
  }
  const kind = kindOf(error);
  return {
    status: signal?.aborted || kind === "AbortError" ? "TERMINATED" : "FAILED",
    error: kind,
  };
}

export class Timeline {
  readonly runId: string;
  /** The services keep it with each review and call that this opening is the first to send. */
  readonly opening = crypto.randomUUID();
  /** What each of the run's events and review requests says. */
  readonly whose: { user_id: string; graph_id: string; graph_version: number; agent?: string };
  private readonly inputs: Record<string, unknown>;
  private readonly startedAt = now();
  private readonly stepsNamed = new Map<string, number>();
  private readonly openSteps = new Set<Step>();
  private stepEvents = 0;
  private stepEventsAwaited = 0;

  constructor(
    agent: string,
    { userId, runId = crypto.randomUUID(), version = 1, inputs }: RunOptions,
    isAgentKey: boolean,
    private readonly publisher: Publisher,
  ) {
    this.runId = checkedId("runId", runId);
    // `fetch` would take these for a way up the path, however they were escaped.
    if (runId === "." || runId === "..") throw new InvalidData(`runId may not be "${runId}"`);
    this.whose = {
      user_id: checkedId("userId", userId),
      graph_id: checkedId("The agent's name", agent),
      graph_version: version,
      // A key says who its agent is. Otherwise a `graph_id` does, unless it is `chat`.
      agent: !isAgentKey && agent === "chat" ? agent : undefined,
    };
    this.inputs = asInputs(inputs);
  }

  idFor(kind: string, name: string, key: unknown): Promise<string> {
    return derivedId(this.whose.user_id, this.runId, kind, name, key);
  }

  /** A second attempt derives the same ids, so it updates the first one's steps. */
  stepId(name: string, key?: string): Promise<string> {
    checkedId("A step's name", name);
    if (!key) this.stepsNamed.set(name, (this.stepsNamed.get(name) ?? 0) + 1);
    return this.idFor("step", name, key || this.stepsNamed.get(name));
  }

  showRun(state: State): void {
    this.publisher.enqueue({
      event_type: "graph_execution_update",
      ...this.whose,
      id: this.runId,
      status: state.status,
      inputs: this.inputs,
      outputs: asOutputs(state),
      started_at: this.startedAt,
      ended_at: endTime(state.status),
    });
  }

  showStep(step: Step, state: State): void {
    if (state.status === "RUNNING") this.openSteps.add(step);
    else this.openSteps.delete(step);
    const text = state.status === "RUNNING" ? undefined : this.textOf(step).end();
    this.stepEvents++;
    this.publisher.enqueue({
      event_type: "node_execution_update",
      ...this.whose,
      graph_exec_id: this.runId,
      node_exec_id: step.id,
      node_id: step.name,
      status: state.status,
      input_data: step.inputs,
      output_data: { ...asOutputs(state), ...(text && { text: [text] }) },
      start_time: step.startedAt,
      end_time: endTime(state.status),
    });
  }

  textOf(step: Step): StepText {
    const { user_id, graph_id, agent } = this.whose;
    const ids = { graph_exec_id: this.runId, node_exec_id: step.id, node_id: step.name };
    const piece = { event_type: "text_delta", user_id, graph_id, agent, ...ids } as const;
    step.text ??= new StepText((offset, text) =>
      this.publisher.enqueue({ ...piece, offset, text }),
    );
    return step.text;
  }

  /** The services show reviews and calls themselves, which must not overtake our steps. */
  async letStepsArrive(): Promise<void> {
    const count = this.stepEvents;
    if (count === this.stepEventsAwaited) return;
    await this.publisher.catchUp(MS_FOR_STEPS_TO_ARRIVE);
    this.stepEventsAwaited = count;
  }

  endOpenSteps(state: State): void {
    for (const step of this.openSteps) this.showStep(step, state);
  }
}
