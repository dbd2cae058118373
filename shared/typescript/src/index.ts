export type { Approval } from "./approval.js";
export type { ToolResult } from "./calls.js";
export {
  AlreadyDone,
  AlreadyUsed,
  ApiError,
  ConfigurationError,
  Erased,
  HandrailError,
  InvalidData,
  Paused,
  Rejected,
  type Review,
  Stopped,
  Unavailable,
} from "./errors.js";
export type {
  CallOptions,
  QuestionOptions,
  ReviewOptions,
  RunOptions,
  StepOptions,
} from "./options.js";
export { Run, type Step } from "./run.js";
export { type ResumeMessage, ResumeWorker, type WorkerOptions } from "./worker.js";
