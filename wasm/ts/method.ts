// A call's method: a name, or a descriptor that protobuf-es has generated.
import { isRecord } from "./options.js";
import { mustBe } from "./status.js";

/** A method as protobuf-es describes it, such as `Shard.method.search`. */
export interface MethodDescriptor {
  readonly kind: "rpc";
  readonly name: string;
  readonly parent: { readonly typeName: string };
  readonly input: object;
  readonly output: object;
}

/** The functions of `@bufbuild/protobuf` that descriptors need. */
export interface ProtobufEs {
  create(schema: never, fields: never): unknown;
  toBinary(schema: never, message: never): Uint8Array;
  fromBinary(schema: never, bytes: Uint8Array): unknown;
}

/** Generated code marks each descriptor with the type of its messages. */
type MessageOf<Descriptor> = Descriptor extends { $codegenv2: { a: infer Shape } } | { $codegenv1: { a: infer Shape } }
  ? Shape
  : { $typeName: string; [field: string]: unknown };

/** A value in which each message, at any depth, may leave out fields. */
type Init<Value> = Value extends { $typeName: string }
  ? Value | { [Field in keyof Value]?: Init<Value[Field]> }
  : Value extends Uint8Array
    ? Value
    : Value extends object
      ? { [Key in keyof Value]: Init<Value[Key]> }
      : Value;

/** A request of a method: a message, or some of its fields. */
export type RequestOf<Method extends MethodDescriptor> = Init<MessageOf<Method["input"]>>;

/** A response of a method. */
export type ResponseOf<Method extends MethodDescriptor> = MessageOf<Method["output"]>;

/** A method's name, with its descriptor if it was given as one. Throws for anything else. */
export function checkedMethod(method: unknown): { method: string; descriptor: MethodDescriptor | undefined } {
  if (typeof method === "string") return { method, descriptor: undefined };
  const descriptor = method as MethodDescriptor;
  if (!isRecord(method) || descriptor.kind !== "rpc") throw mustBe("`method`", "a string", method);
  return { method: `${descriptor.parent.typeName}/${descriptor.name}`, descriptor };
}
