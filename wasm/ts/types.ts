// What both entries export besides `createClient`.
export type { Batch, Call, Calls } from "./calls.js";
export type { Metadata, MetadataSource, MetadataValue } from "./metadata.js";
export type { BatchOptions, Policies } from "./options.js";
export type * from "./outcome.js";
export { type Status, StatusError } from "./status.js";
