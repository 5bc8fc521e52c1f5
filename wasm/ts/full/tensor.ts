import { base64 } from "../base64.js";
import { isBytes } from "../codec.js";
import { isRecord } from "../options.js";
import { mustBe } from "../status.js";

/** The type of a tensor's elements. */
export type DataType =
  | "float32"
  | "float64"
  | "int8"
  | "int16"
  | "int32"
  | "int64"
  | "uint8"
  | "uint16"
  | "uint32"
  | "uint64"
  | "bool"
  | "string";

/** One element of a tensor. Those of `int64` and `uint64` come back as `bigint`. */
export type Scalar = number | bigint | string | boolean;

/** An array of any rank, with its elements flat and in row order. */
export interface Tensor {
  dtype: DataType;
  shape: number[];
  /** Strings are read as UTF-8. */
  values: Scalar[];
  /** The exact bytes of all the strings, if any of them is not printable text. */
  base64?: string[];
}

type Nested = Scalar | ArrayBufferView | readonly Nested[];

/** A tensor, or a plain value: a scalar, a typed array, or nested arrays. */
export type TensorLike =
  Nested | { dtype?: DataType; shape?: readonly number[]; values?: Nested; base64?: readonly string[] };

/** The JSON that the core reads. Unlike `JSON.stringify`, it loses no integer, infinity or sign. */
export function tensorToJson(value: unknown): string {
  if (typeof value === "bigint") return String(value);
  if (typeof value === "number")
    return Object.is(value, -0) ? "-0.0" : Number.isFinite(value) ? `${value}` : `"${value}"`;
  if (typeof value === "string" || typeof value === "boolean" || value === null) return JSON.stringify(value);
  if (Array.isArray(value) || ArrayBuffer.isView(value)) return `[${Array.from(value as unknown[], tensorToJson)}]`;
  if (!isRecord(value)) throw mustBe("a tensor", "a number, string, boolean or array", value);
  const isBinary = "base64" in value && value.base64 !== undefined;
  const members = Object.entries(value).filter(
    ([name, member]) => member !== undefined && !(isBinary && name === "values"),
  );
  return `{${members.map(([name, member]) => `${JSON.stringify(name)}:${tensorToJson(member)}`)}}`;
}

/** A value for a tensor of strings, in which a `Uint8Array`, such as an encoded request, is one string. */
export function asStrings(value: TensorLike): TensorLike {
  if (isBytes(value)) return { dtype: "string", shape: [], base64: [base64(value)] };
  if (!Array.isArray(value) || value.length === 0 || !value.every(isBytes)) return value;
  return { dtype: "string", base64: value.map(base64) };
}

/** The type that a plain value states by itself, where its JSON would not. */
export function ownDataType(value: unknown): string | undefined {
  if (Array.isArray(value)) return ownDataType(value[0]);
  if (ArrayBuffer.isView(value)) {
    // The tag is that of the built-in class, also for a subclass such as Buffer.
    return (value as Uint8Array)[Symbol.toStringTag].replace(/Big|Clamped|Array/g, "").toLowerCase();
  }
  if (typeof value === "bigint") return "int64";
  return typeof value === "number" && !Number.isFinite(value) ? "float32" : undefined;
}

const NOT_FINITE: Record<string, number> = { nan: Number.NaN, inf: Infinity, "-inf": -Infinity };

/** Reads one tensor as the core writes it. */
export function tensorFromJson(json: string): Tensor {
  // `JSON.parse` would round a 64-bit integer, so those are read from the text.
  const [, integers] = /^\{"dtype":"u?int64".*"values":\[(.+)\]\}$/.exec(json) ?? [];
  const tensor: Tensor = { values: [], ...JSON.parse(json) };
  if (integers !== undefined) tensor.values = integers.split(",").map(BigInt);
  if (tensor.dtype.startsWith("float"))
    tensor.values = tensor.values.map((value) => NOT_FINITE[value as string] ?? value);
  if (tensor.base64 !== undefined) tensor.values = tensor.base64.map(textOf);
  return tensor;
}

const UTF8 = new TextDecoder("utf-8", { ignoreBOM: true });

function textOf(encoded: string): string {
  return UTF8.decode(Uint8Array.from(atob(encoded), (byte) => byte.charCodeAt(0)));
}
