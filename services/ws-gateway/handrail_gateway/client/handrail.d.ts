/** JSON in which an integer past 2^53 is a `bigint`. */
export type Json = null | boolean | number | bigint | string | Json[] | { [key: string]: Json };

export type ExecutionStatus =
  | "INCOMPLETE"
  | "QUEUED"
  | "RUNNING"
  | "REVIEW"
  | "COMPLETED"
  | "FAILED"
  | "TERMINATED";

interface Snapshot {
  user_id: string;
  graph_id: string;
  graph_version: number;
  status: ExecutionStatus;
  event_id?: string | null;
  /** The event was too large, and its inputs and outputs were emptied. */
  truncated?: boolean;
  [key: string]: unknown;
}

export interface GraphExecutionEvent extends Snapshot {
  event_type: "graph_execution_update";
  id: string;
  inputs: Record<string, Json>;
  outputs: Record<string, Json[]>;
  started_at: string | null;
  ended_at: string | null;
  stats: Record<string, Json> | null;
}

export interface NodeExecutionEvent extends Snapshot {
  event_type: "node_execution_update";
  graph_exec_id: string;
  node_exec_id: string;
  node_id: string;
  block_id: string;
  input_data: Record<string, Json>;
  output_data: Record<string, Json[]>;
  add_time: string | null;
  queue_time: string | null;
  start_time: string | null;
  end_time: string | null;
}

export interface NotificationPayload {
  type: string;
  event: string;
  [key: string]: Json;
}

export interface Push<Data> {
  method: "graph_execution_event" | "node_execution_event" | "notification";
  data: Data;
  channel: string | null;
  cursor: string;
}

/** Events may have been missed, so refetch. For notifications, `channel` is null. */
export interface Gap {
  channel: string | null;
  graph_exec_id?: string;
  graph_id?: string;
}

/** `"now"`, `"start"` (all that the replay window holds), or a saved cursor. Null is `"now"`. */
export type Since = "now" | "start" | (string & {}) | null;

export type Status = "connecting" | "open" | "reconnecting" | "closed";

export interface ClientOptions {
  /** `wss://…/ws`. By default, the gateway that served this module. */
  url?: string;
  /** A function is called for each connection, and again before its token expires. */
  token: string | (() => string | Promise<string>);
  /** Where notifications start. Default `"now"`. */
  since?: Since;
  onNotification?(payload: NotificationPayload, frame: Push<NotificationPayload>): void;
  onGap?(gap: Gap): void;
  onStatus?(status: Status): void;
  /** Refused tokens and subscriptions, and whatever a callback throws. Default `console.error`. */
  onError?(error: unknown): void;
  /** Default 25,000. A connection is replaced when a heartbeat goes unanswered for as long. */
  heartbeatMs?: number;
  /** The bounds of the delay before reconnecting. Defaults 250 and 10,000. */
  minDelayMs?: number;
  maxDelayMs?: number;
  /** For a runtime without a global one, such as Node.js 20. */
  WebSocket?: new (url: string) => unknown;
}

export interface SubscribeOptions {
  /** Default `"now"`. */
  since?: Since;
  onGap?(gap: Gap): void;
}

export interface TextDetails {
  /** The step's name. */
  nodeId: string;
  agent: string | null;
  /** The start of the text is missing. The step's last event brings the whole text. */
  partial: boolean;
}

export interface RunOptions extends SubscribeOptions {
  /** Called with all of a step's text so far, whenever that changes. */
  onText?(stepId: string, textSoFar: string, details: TextDetails): void;
}

export interface Subscription {
  /** Settles at the gateway's first answer. From then on, nothing is missed without `onGap`. */
  readonly ready: Promise<void>;
  /** Give it as `since` to go on from here, after a page load for example. */
  readonly cursor: string | null;
  unsubscribe(): void;
}

/** Connects at once, and reconnects and resumes until it is closed or its token is refused. */
export class HandrailClient {
  constructor(options: ClientOptions);
  readonly status: Status;
  /** The cursor of notifications. */
  readonly cursor: string | null;
  /** One run's events and those of its nodes. Throws if already subscribed to that run. */
  subscribeRun(
    graphExecId: string,
    onEvent: (
      event: GraphExecutionEvent | NodeExecutionEvent,
      frame: Push<GraphExecutionEvent | NodeExecutionEvent>,
    ) => void,
    options?: RunOptions,
  ): Subscription;
  /** For a page that wants only the text. */
  subscribeRun(graphExecId: string, options: RunOptions): Subscription;
  /** The run events of all a graph's runs. Throws if already subscribed to that graph. */
  subscribeGraph(
    graphId: string,
    onEvent: (event: GraphExecutionEvent, frame: Push<GraphExecutionEvent>) => void,
    options?: SubscribeOptions,
  ): Subscription;
  close(): void;
}

export class HandrailError extends Error {
  /** The close code, where the gateway closed the socket. */
  readonly code?: number;
}

/** Like `JSON.parse`, but an integer that a number would round becomes a `bigint`. */
export function parseJson(text: string): Json;

/** Like `JSON.stringify`, but a `bigint` is written as its digits. */
export function stringifyJson(value: unknown, indent?: number | string): string;
