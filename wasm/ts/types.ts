// What both entries export besides `createClient`.
export type { Batch, Call, Calls, StreamingCall } from "./calls.js";
export type { Hint } from "./hints.js";
export type { Metadata } from "./metadata.js";
export type { MethodDescriptor, RequestOf, ResponseOf } from "./method.js";
export type { BatchOptions, Policies, TlsOptions } from "./options.js";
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
