// What both entries export besides `createClient`.
export type { Batch, Call, Calls } from "./calls.js";
export type { Hint } from "./hints.js";
export type { Metadata } from "./metadata.js";
export type { BatchOptions, Policies } from "./options.js";
export type {
  Detail,
  Failure,
  Outcome,
  Running,
  Stop,
  StreamEnd,
  StreamEvent,
  StreamMessage,
  Success,
} from "./outcome.js";
export { type Status, StatusError } from "./status.js";
