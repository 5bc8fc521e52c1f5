import { base64 } from "../base64.js";
import { isBytes } from "../codec.js";
import { fromProtobufEs, isProtobufEs } from "./protobuf-es.js";

/** A value as ProtoJSON has it: 64-bit integers and bytes are strings, and enums are names. */
export type Json = null | boolean | number | string | Json[] | Message;

/** A message as a plain object. */
export interface Message {
  [field: string]: Json;
}

/** `JSON.stringify`, which also takes what that would refuse or silently lose. */
export function toJson(message: unknown): string {
  return JSON.stringify(message, function (this: Record<string, unknown>, name, converted: unknown) {
    // A Buffer has been through its own `toJSON` by now.
    let value = this[name];
    const wasMessage = isProtobufEs(value);
    while (isProtobufEs(value)) value = fromProtobufEs(value);
    if (isBytes(value)) return { base64: base64(value) };
    if (value instanceof ArrayBuffer) return { base64: base64(new Uint8Array(value)) };
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set || ArrayBuffer.isView(value)) return Array.from(value as Iterable<unknown>);
    if (value instanceof Date) return value.toISOString();
    if (typeof value === "bigint" || (typeof value === "number" && !Number.isFinite(value))) return String(value);
    return wasMessage ? value : converted;
  });
}

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.e+-]*/gi;

/** Whether JSON text may hold a whole number that a `number` cannot. */
export function mayHoldLargeInteger(json: string): boolean {
  return /(?:^|[^\d."])\d{16}/.test(json);
}

/** `JSON.parse`, except that a whole number which it would round, such as a long id, becomes a string. */
export function exactlyParsed(json: string): Json {
  const isLarge = (token: string) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
  if (!mayHoldLargeInteger(json)) return JSON.parse(json);
  return JSON.parse(json.replace(STRING_OR_NUMBER, (token) => (isLarge(token) ? `"${token}"` : token)));
}
