import { absolute } from "../addresses.js";
import { checked, FLAG, isRecord, MILLISECONDS, type Rules } from "../options.js";
import { about, checkText, invalid, mustBe } from "../status.js";
import type { Builder } from "./binding.js";
import type { Graph, GraphOptions } from "./graph.js";
import { TEXT, TEXTS } from "./options.js";
import { type DataType, ownDataType, type TensorLike, tensorToJson } from "./tensor.js";

/** A tensor that a graph will compute. It only has a meaning to the builder that gave it. */
export class Value {
  declare private readonly brand: undefined;
}

/** A value of the graph, or a plain one that becomes a constant. */
export type Operand = Value | TensorLike;

/** One step of calls. Addresses and fields broadcast, as in a batch. */
export interface Ask<Field extends string> {
  address: Operand;
  method: string;
  /** The request's fields. `a.b` is the field `b` of the message in the field `a`. */
  send?: Readonly<Record<string, Operand>> | undefined;
  /** The fields to take from the replies. */
  want?: readonly Field[] | undefined;
  /** Whether failed calls are left out of the fields, rather than fail the step. Defaults to false. */
  skipFailures?: boolean | undefined;
  /** The time for each call. */
  timeoutMs?: number | undefined;
}

/** What a step of calls gives. */
export interface Answer<Field extends string> {
  /** For each wanted field, a vector: one entry for each successful call, or all entries of a repeated field. */
  fields: Record<Field, Value>;
  /** One for each call. */
  addresses: Value;
  codes: Value;
  messages: Value;
}

/** An attribute of an op. A number is an integer unless it has a fraction or is `{ float }`. */
export type Attribute = number | boolean | string | readonly number[] | { float: number } | { type: DataType };

/** Puts a graph together. Each method throws a `StatusError` at once for what does not fit. */
export interface GraphBuilder {
  /** A value that each step feeds, unless it has a fallback. */
  input(name: string, dtype: DataType, fallback?: TensorLike): Value;
  /** Without a `dtype`, integers are `int32` and other numbers `float32`. */
  constant(value: TensorLike, dtype?: DataType): Value;
  /** Calls this method on these addresses with these fields, and gives those fields. */
  call<const Field extends string = never>(ask: Ask<Field>): Answer<Field>;
  /** The `count` largest of a vector, in order, and their positions. */
  topK(values: Operand, count: number): { values: Value; indices: Value };
  /** The entries of `values` at `indices`. */
  gather(values: Operand, indices: Operand): Value;
  /**
   * Any supported op, by its TensorFlow name. Gives its outputs. Type attributes follow from the inputs, and
   * a plain number takes the type of the inputs that it must match.
   */
  op(name: string, inputs: readonly Operand[], attributes?: Readonly<Record<string, Attribute>>): Value[];
  /** Names a value as a result of the graph. */
  output(name: string, value: Operand): void;
  /** The graph as it stands, ready to run or save. */
  build(options?: GraphOptions): Graph;
}

const ASK: Rules<Ask<string>> = {
  address: ["a value", () => true],
  method: TEXT,
  send: ["an object of fields", isRecord],
  want: TEXTS,
  skipFailures: FLAG,
  timeoutMs: MILLISECONDS,
};

export function builderOf(builder: Builder, load: (graph: Uint8Array, options?: GraphOptions) => Graph): GraphBuilder {
  const ids = new WeakMap<Value, number>();

  function wrap(id: number | undefined): Value {
    const value = new Value();
    if (id !== undefined) ids.set(value, id);
    return value;
  }

  function constant(value: TensorLike, dtype = ownDataType(value)): number {
    if (dtype !== undefined) checkText("dtype", dtype);
    return builder.constant(tensorToJson(value), dtype);
  }

  function idOf(operand: Operand): number {
    if (!(operand instanceof Value))
      return isNumbers(operand) ? builder.numbers(tensorToJson(operand)) : constant(operand);
    const id = ids.get(operand);
    if (id === undefined) throw invalid("a value comes from another builder");
    return id;
  }

  return {
    input(name, dtype, fallback) {
      checkText("name", name);
      checkText("dtype", dtype);
      return wrap(builder.input(name, dtype, fallback === undefined ? undefined : tensorToJson(fallback)));
    },

    constant: (value, dtype) => wrap(constant(value, dtype)),

    call<Field extends string>(ask: Ask<Field>) {
      const { address, send = {}, want = [], ...rest } = checked(ask, ASK);
      if (address === undefined) throw mustBe("`address`", "a value or a string", address);
      const target = about("`address`", () => idOf(located(address)));
      const sent = Uint32Array.from(Object.entries(send), ([name, value]) =>
        about(`field \`${name}\``, () => idOf(value)),
      );
      const [addresses, codes, messages, ...wanted] = builder.call(
        { ...rest, want, send: Object.keys(send) },
        target,
        sent,
      );
      const fields = Object.fromEntries(want.map((name, at) => [name, wrap(wanted[at])])) as Record<Field, Value>;
      return { fields, addresses: wrap(addresses), codes: wrap(codes), messages: wrap(messages) };
    },

    topK(values, count) {
      if (!Number.isInteger(count) || count < 0) throw mustBe("`count`", "a whole number", count);
      const [largest, indices] = builder.topK(idOf(values), count);
      return { values: wrap(largest), indices: wrap(indices) };
    },

    gather: (values, indices) => wrap(builder.gather(idOf(values), idOf(indices))),

    op(name, inputs, attributes = {}) {
      checkText("name", name);
      if (!Array.isArray(inputs)) throw mustBe("`inputs`", "an array", inputs);
      const described = Object.entries(attributes).map(([key, value]) => attributeOf(key, value));
      const values = Uint32Array.from(inputs, (input, at) => about(`input ${at} of ${name}`, () => idOf(input)));
      return Array.from(builder.op(name, values, described), wrap);
    },

    output(name, value) {
      checkText("name", name);
      builder.output(
        name,
        about(`output \`${name}\``, () => idOf(value)),
      );
    },

    build: (options) => load(builder.save(), options),
  };
}

/** Whether a value is only numbers, or an empty array, and so has no type of its own. */
function isNumbers(value: unknown): boolean {
  return Array.isArray(value) ? value.every(isNumbers) : typeof value === "number";
}

function located(address: Operand): Operand {
  if (Array.isArray(address)) return address.map(located) as Operand;
  return typeof address === "string" ? absolute(address) : address;
}

/** The attribute as the binding reads it: its value under the name of its kind. */
function attributeOf(name: string, value: Attribute): object {
  if (typeof value === "number") return Number.isInteger(value) ? { name, int: value } : { name, float: value };
  if (typeof value === "boolean") return { name, bool: value };
  if (typeof value === "string") return { name, string: value };
  if (Array.isArray(value) && value.every(Number.isInteger)) return { name, ints: value.map(String) };
  const { float, type } = Object(value);
  if (typeof float === "number") return { name, float };
  if (typeof type === "string") return { name, type };
  throw mustBe(`attribute \`${name}\``, "a number, boolean, string, array of integers, { float } or { type }", value);
}
