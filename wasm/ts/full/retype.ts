import { invalid, messageOf } from "../status.js";
import type { DataType } from "./tensor.js";

/** One input of an op. A plain number, or an array of them, has no type of its own. */
export interface Slot {
  isPlain: boolean;
  dtype: DataType;
}

const MISMATCH = /^input (\d+) of \S+ must be (\w+), but is/;

/** Whether a value is only numbers, or an empty array, so that its type is open. */
export function isPlain(value: unknown): boolean {
  return Array.isArray(value) ? value.every(isPlain) : typeof value === "number";
}

/** Whether a plain value holds a number that is too large for `float32`. */
export function needsFloat64(value: unknown): boolean {
  if (Array.isArray(value)) return value.some(needsFloat64);
  return Number.isFinite(value) && !Number.isFinite(Math.fround(value as number));
}

/**
 * Which plain input to give which type, after an op refused its inputs with `thrown`. Only the core knows which inputs
 * must agree: an axis or a shape stays an integer beside floats.
 */
export function retyping(slots: readonly Slot[], thrown: unknown): { at: number; dtype: DataType } | undefined {
  const [, position, wanted] = MISMATCH.exec(messageOf(thrown)) ?? [];
  const refused = slots[Number(position)];
  // The first input decides the op's type, so a plain one may have set one that the op or a later input refuses.
  const at = slots.findIndex(({ isPlain, dtype }) => isPlain && dtype === (wanted ?? dtype));
  const widens = at >= 0 && at < Number(position) && refused?.dtype.startsWith("float") && wanted !== "float64";
  if (refused?.isPlain && !widens) return { at: Number(position), dtype: wanted as DataType };
  const typed =
    refused ?? slots.find(({ isPlain, dtype }, other) => !isPlain && other > at && dtype.startsWith("float"));
  return at >= 0 && typed !== undefined ? { at, dtype: typed.dtype } : undefined;
}

/** The field that a step of calls refused for its type, and the type that it holds. */
export function refusedField(thrown: unknown): { name: string; dtype: DataType } | undefined {
  const [, name, dtype] = /^the field `(.+)` holds (\w+), but/.exec(messageOf(thrown)) ?? [];
  return name === undefined ? undefined : { name, dtype: dtype as DataType };
}

/** Says how to mend two inputs whose own types differ. */
export function withAdvice(thrown: unknown): unknown {
  const [, , wanted] = MISMATCH.exec(messageOf(thrown)) ?? [];
  if (wanted === undefined) return thrown;
  return invalid(`${messageOf(thrown)}; convert it with op("Cast", [value], { DstT: { type: "${wanted}" } })`);
}
